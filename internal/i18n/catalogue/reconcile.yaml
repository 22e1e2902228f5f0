en:
  =missing_from_invoice: Missing from the invoice
  =missing_from_ledger: Missing from the ledger
  =duplicated: Duplicated
  =price_differs: Another price

zh:
  # Columns of the ledger and of the differences.
  =carrier: 运营商
  =other_verification_ids: 关联核验编号
  =difference: 差异类型
  =invoice_row: 账单行号
  =call_count: 调用次数
  =ledger_amount: 台账金额
  =invoice_amount: 账单金额
  =corrected_amount: 更正后金额
  =explanation: 说明

  # Differences.
  =missing_from_invoice: 账单中没有
  =missing_from_ledger: 台账中没有
  =duplicated: 重复计费
  =price_differs: 金额不符
  The invoice charges for this call.: 账单对此调用计费。
  The invoice does not charge for this call.: 账单未对此调用计费。
  The invoice charges for a call that the ledger has as free.: 台账记为不计费，但账单对其计费。
  The invoice has another price.: 账单单价与台账不同。
  The invoice charges for this request id more than once.: 账单对同一流水号多次计费。
  No call of the period has this request id.: 该期间没有此流水号的调用。
  The invoice refunds more than it charges for this request id.: 此流水号的退款多于计费。
  The invoice may not cover the time of this call.: 账单可能未覆盖此调用所在的时段。
  The call is near the start or the end of the period, so it may be on another invoice.: 此调用临近期初或期末，可能记在另一期账单中。
  The invoice does not show which calls in doubt were billed.: 无法从账单判断哪些存疑调用已计费。
  A worker may still report on this call. Reconcile again after a day.: 工作进程仍可能上报此调用的结果，请一天后重新对账。
  The invoice does not list this day.: 账单中没有这一天。
  The invoice has fewer calls on this day than were billed.: 账单当天的次数少于台账的计费次数。
  The invoice has more calls on this day than were billed or are in doubt.: 账单当天的次数多于台账的计费与存疑次数之和。
  The day's totals differ, and the invoice does not show for which calls.: 当天金额不符，且无法从账单判断是哪些调用。

  # Warnings.
  The ledger has no call to this vendor in this period.: 台账中没有该供应商在此期间的调用。
  No row matches a call. Check the vendor, the period and the columns.: 没有一行能对上，请检查供应商、期间和所选的列。
  "Rows that are dated outside the period and were left out: %d.": 有 %d 行的日期不在此期间内，未参与对账。
  The invoice's totals row says %s, but its rows add up to %s.: 账单合计行为 %s，但各行之和为 %s。
  The invoice seems to cover only part of the period. The calls outside that part stay as they are.: 账单似乎只覆盖了部分期间，其余时段的调用保持不变。
  Some of these calls went to a simulator, and cost nothing.: 其中部分调用由模拟供应商应答，并未实际产生费用。

  # What is wrong with an invoice. Each follows its name.
  request id: 供应商流水号
  amount: 金额
  date or time: 日期或时间
  number of calls: 调用次数
  filter: 筛选
  is not a workbook, so it has no sheet %q: 不是工作簿，没有工作表“%s”
  "has more than one column for the %s, such as %s and %s: choose one": 有多个%s列，如 %s 列和 %s 列，请选择一个
  has no column %q for the %s: 没有可用作%[2]s的“%[1]s”列
  "has no column for the amount: choose one": 没有找到金额列，请选择
  "has no column for the request id, and none for the date: choose one": 没有找到流水号列或日期列，请选择其一
  a filter needs both a column and a text: 筛选需同时指定列和文本
  has no row for this vendor and filter: 没有符合该供应商和筛选条件的行
  "has only negative amounts, which are read as refunds: write charges as positive amounts": 只有负数金额，而负数表示退款，请把费用写成正数
  in row %d, %w: 第 %d 行：%w
  the amount is empty or is not a number: 金额为空或不是数字
  "the amount is a formula that was never calculated: open the file in a spreadsheet program and save it": 金额是未计算的公式，请用表格软件打开并保存后重试
  the number of calls is not a whole number: 调用次数不是整数
  "the date is empty, ambiguous or not a single day: write it as 2027-01-31": 日期为空、有歧义或不是具体某一天，请写成 2027-01-31 的形式
  "a spreadsheet has rounded the request id: use the vendor's original file, or compare daily totals": 流水号已被表格软件舍入，请使用供应商的原始文件，或改为按日汇总对账

  # The section of the Money page.
  Reconcile an invoice: 账单对账
  The invoice was not sent. Choose the file again.: 账单未能发送，请重新选择文件。
  That vendor is not in the config. Load the page again.: 配置中没有该供应商，请刷新页面。
  Compare: 开始对账
  Comparing changes nothing, and the file is not kept.: 对账本身不会改动任何数据，文件也不会保留。
  This needs the history database. Ask your administrator to configure one.: 此功能需要历史数据库，请联系管理员配置。
  Worksheet of the invoice: 账单所在工作表
  Automatic: 自动识别
  Column for the %s: "%s列"
  Only the rows that contain: 筛选列包含的文本
  Compare daily totals: 按日汇总对账
  "Corrections applied: %s. The totals and budgets include them.": 已写入 %s 条更正，汇总和预算已同步更新。
  Nothing was applied, because the corrections have changed since you saw them. Review them again.: 更正内容在你查看之后有变化，因此未写入，请重新核对。
  Matched: 相符
  "In doubt: billed, free, undecided": 存疑调用：计费 / 不计费 / 未定
  The invoice's total: 账单总额
  The ledger's total before corrections: 更正前台账总额
  After corrections: 更正后
  Apply %s corrections? The ledger's total will change from %s to %s.: 要写入 %s 条更正吗？台账总额将从 %s 变为 %s。
  Apply the corrections: 写入更正
  Download all differences (%s): 下载全部差异（%s 条）
  Difference: 差异类型
  Day: 日期
  Invoice row: 账单行号
  In the ledger: 台账金额
  On the invoice: 账单金额
  Explanation: 说明
