zh:
  # Banners.
  An unexpected error occurred. The server's log has the details.: 发生了意外错误，详情见服务器日志。
  Redis cannot be reached, so nothing can be verified.: 无法连接 Redis，暂时不能核验。
  "Redis cannot be used, so nothing can be verified: %s.": Redis 不可用，暂时不能核验。请把以下信息转告运维：%s。
  The audit log cannot be written, so this action is unavailable. Tell your administrator.: 审计日志无法写入，暂时不能执行此操作。请联系管理员。
  No worker is running, so nothing new is being verified.: 没有工作进程在运行，新的核验不会被处理。
  The budget of %s is spent, so it is not being called.: 供应商 %s 的预算已用完，已停止调用。
  The budget of the client %s is spent. It gets only stored results.: 业务方 %s 的预算已用完，现在只能获取已有结果。
  "%s has only its reserve left, so files and batches are waiting.": "%s 的预算只剩预留部分，文件和批量任务正在等待。"
  "Further conditions: %d. An admin can see them all on the overview.": 另有 %d 项告警，管理员可在概览页查看全部。
  The queue %s is paused, so its work is waiting. An admin can resume it under Queues.: 队列 %s 已暂停，其中的任务正在等待。管理员可在“队列”页恢复。

  # The overview.
  Spent, 30 days: 近 30 天支出
  Saved, 30 days: 近 30 天节省
  "%s today": 今日 %s
  Duplicates: 重复请求
  "%s of %s valid requests": "%s / %s 个有效请求"
  In doubt, 30 days: 近 30 天计费存疑
  up to %s more: 最多再计 %s
  Failed today: 今日核验失败
  besides %s invalid requests: 另有 %s 个无效请求
  Failing webhooks: 重试中的回调
  "%s given up today": 今日已放弃 %s 个
  Requests every 5 seconds: 每 5 秒请求数
  New: 新核验
  "%.0f new, %.0f duplicates": 新核验 %.0f，重复 %.0f
  5 minutes ago: 5 分钟前
  now: 现在
  Money by day: 每日费用
  Spent: 支出
  Saved: 节省
  "%s: %s spent, %s saved": "%s：支出 %s，节省 %s"
  today: 今天
  Vendors, in the order they are tried: 供应商（按调用顺序）
  budget spent: 预算已用完
  down: 故障中
  last call succeeded: 最近一次调用正常
  last call failed: 最近一次调用失败
  no recent call: 近期没有调用
  Latency, median: 耗时中位数
  Billed, 30 days: 近 30 天计费
  "%s for %s": "%s 次，共 %s"
  Rate: 调用频率
  "%d of %d in %s": "%[1]d / %[2]d 次（%[3]s）"
  Budget: 预算
  none set: 未设置
  shared, as above: 与上方共用
  "%s billed, and %s in doubt or in flight": 已计费 %s，存疑或调用中 %s
  "Last response: %s.": 最近一次应答：%s。
  "Last failure: %s.": 最近一次失败：%s。
  Only the next call can show whether the vendor has recovered.: 是否已恢复，要等下一次调用才能知道。
  Clients, 30 days: 近 30 天各业务方
  Requests: 请求数
  Invalid: 无效
  Budget used: 已用预算
  No client has sent a request yet.: 还没有业务方发起过请求。
  Backlog: 积压
  "Workers: %d": "%d 个工作进程"
  Queue: 队列
  Open: 未完成
  Oldest: 最久等待
  Cause: 原因
  Verifications: 核验数
  The latest calls in doubt: 最近计费存疑的调用
  The ledger has them all.: 全部记录见调用明细。
