zh:
  # Money.
  By month: 按月汇总
  Grouped by: 汇总维度
  Group: 名称
  Billed calls: 计费次数
  In doubt: 存疑金额
  "The invoice total should be at least the amount spent, and at most that amount plus the price of the calls in doubt, which had no usable response.": 账单金额应不低于支出，不高于支出加存疑金额。存疑金额是未收到有效应答的调用的费用。
  Download these totals: 下载本月汇总
  Download every call: 下载调用明细
  First day: 开始日期
  Last day: 结束日期
  Download: 下载
  Single calls are kept from %s on.: 调用明细自 %s 起完整保留。
  "Nothing was downloaded: %s.": 未下载：%s。
  each day must be a date such as 2027-01-31: 请填写完整的开始日期和结束日期
  the first day, %s, is after the last, %s: 开始日期 %s 晚于结束日期 %s
  no call was made in that period: 该期间没有调用
  single calls are kept only from %s on, and the tables have the totals of earlier days: 调用明细仅保留 %s 及之后的部分，更早的只有上方的汇总
