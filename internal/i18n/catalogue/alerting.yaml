zh:
  # Conditions. Those that the console has always shown are in overview.yaml.
  Redis has used %d%% of its memory limit, so requests for new identities are being rejected.: Redis 内存已用到上限的 %d%%，新的核验请求正被拒绝。
  The process %s cannot write its audit log, so it is rejecting requests.: 进程 %s 无法写入审计日志，正在拒绝请求。
  The backlog of %s has reached its limit of %d, so further ones are being rejected.: "%s的积压已达上限（%d 条），后续请求正被拒绝。"
  The vendor %s is not responding to calls (%s).: 供应商 %s（%s）的调用迟迟没有响应。
  "Calls to the vendor %s are failing (%s): %s.": 供应商 %s（%s）的调用持续失败：%s。
  The vendor %s keeps throttling our calls (%s), so they are being slowed.: 供应商 %s（%s）持续限流，已降低调用频率。
  The client %s has used up its quota, so its requests are rejected until the quota renews.: 业务方 %s 的请求配额已用完，配额恢复前的请求会被拒绝。
  'The share of "%s" in the verdicts of %s (%s) has changed from %d%% to %d%%. Check whether they are correct.':
    供应商 %[2]s（%[3]s）的核验结果中，“%[1]s”的占比从 %[4]d%% 变为 %[5]d%%，请核实结果是否正确。
  The history database is %s behind, and %d events are waiting in Redis.: 历史数据库已落后 %s，%d 条记录仍在 Redis 中等待写入。
  Requests are being rejected, because %d events are waiting for the history database.: 有 %d 条记录等待写入历史数据库，积压已满，请求正被拒绝。
  "Messages to %s are not being delivered: %s.": 发往 %s 的通知未能送达：%s。
  "The vendor %s has used %d%% of its %s: %s of %s.": 供应商 %[1]s 的%[3]s已使用 %[2]d%%（%[4]s / %[5]s）。
  "The client %s has used %d%% of its %s: %s of %s.": 业务方 %[1]s 的%[3]s已使用 %[2]d%%（%[4]s / %[5]s）。
  "%s Affected checks: %s.": "%s受影响的核验类型：%s。"

  # Notifications.
  "ALERT since %s:": 【告警】开始于 %s
  "WARNING since %s:": 【提醒】开始于 %s
  "RESOLVED at %s, after %s. The condition was:": 【已解除】%s，持续 %s。此前的情况：
  This is a test message, sent at %s. Notifications reach this channel.: 这是一条测试消息，发送于 %s。通知渠道工作正常。
  Summary of %s: 【日报】%s
  "Requests: %d, of which %d were duplicates and %d were invalid.": 请求 %d 个，其中重复 %d 个，无效 %d 个。
  "Billed calls: %d. Spent: %s. Saved: %s.": 计费调用 %d 次，支出 %s，节省 %s。
  "Calls in doubt: %d. Failed verifications: %d.": 计费存疑 %d 次，核验失败 %d 个。
  "Active conditions: %d.": 当前未解除的告警：%d 项。
  These totals include simulated calls.: 以上数据包含模拟调用。
