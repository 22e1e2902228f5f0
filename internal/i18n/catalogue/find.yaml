zh:
  # Find.
  Find by verification id, phone number or ID number: 按核验编号、手机号或身份证号查询
  "That is no verification id, phone number or ID number: %s.": 这不是有效的核验编号、手机号或身份证号：%s。
  Nothing was found. It may have expired or been erased.: 没有找到记录，可能已过期或已被删除。
  "%s older ones are not shown.": 另有 %s 条更早的记录未显示。
  First requested: 首次请求
  Ended: 结束
  Requested by: 请求方
  Result from: 结果来源
  An import: 导入
  another client: 其他业务方
  Call sent: 调用时间
  No call has been recorded.: 没有调用记录。
  Trying again will not help.: 重试没有用。
  Try again after an admin has fixed the vendor account.: 请等管理员修复供应商账户后再试。
  "Try again after an admin has raised the budget, or after it renews: a daily one at midnight, a monthly one on the 1st.": 请等管理员调高预算，或预算恢复后再试：日预算在零点恢复，月预算在每月 1 日恢复。
  "That is not a valid verification id. One has 36 characters: 0-9 and a-f, in five groups with hyphens.": 核验编号有误。核验编号共 36 位，由 0-9 和 a-f 组成，用连字符分为五段。
  Enter a verification id, a phone number or an ID number. Names cannot be searched for.: 请输入核验编号、手机号或身份证号。不支持按姓名查询。
  Nothing was found among the current records of your client, %s. Only an admin can search those of other clients.: 在本业务方（%s）现有的记录中没有找到。其他业务方的记录只有管理员可以查询。
  Replaced: 已被新结果取代
  No longer current: 已失效
  This earlier verdict (%s) is no longer given to requests. Do not rely on it.: 这是此前的结论（%s），现已不再使用，请勿采信。
  "The current verdict is: %s": 当前结论：%s
  There is a newer result. Verify again to get it, at no cost.: 已有更新的结果，再次核验即可获取，不产生费用。
  Erase this identity, with its two-field checks: 删除这组信息及其二要素核验的全部记录
  Reset today's guesses at this number: 清零该号码今日的尝试次数
  Today's guesses at this number are reset for every client. No result was erased.: 已为所有业务方清零该号码今日的尝试次数，未删除任何结果。
  must not be or contain anyone's mobile or ID number, since it is logged: 会写入日志，不能是或包含任何人的手机号或身份证号
  Invalidate: 作废
  Invalidated: 已作废
  Invalidate wrong results: 作废错误的结果
  An invalidated result is never reused, so the next request for it is billed. A result must satisfy every field that you fill in.: 作废的结果不再复用，下次核验会重新计费。只有同时符合所填全部条件的结果才会被选中。
  Verdict: 结论
  Any: 不限
  Import id: 导入编号
  From: 开始时间
  Until: 截止时间
  Until (now if empty): 截止时间（留空为现在）
  Verification ids, one on each line: 核验编号（每行一个）
  Preview: 预览
  "Results invalidated: %s": 已作废 %s 条结果
  "Results to invalidate: %s": 将作废 %s 条结果
  By verdict: 按结论
  Received by: 收到过的业务方
  Cost of verifying again: 重新核验的费用
  Calls in flight, which will be repeated: 进行中的调用（将重新发起）
  Invalidated before: 此前已作废
  Ids with no result: 没有结果的编号
  This cannot be undone. Invalidate these results?: 此操作无法撤销。确定作废这些结果吗？
  Download the ids by client: 按业务方下载编号
  "Nothing was invalidated: %s.": 未作废任何结果：%s。
  select results by vendor, start of the period, verdict, ids or import: 请至少填写供应商、开始时间、结论、核验编号或导入编号中的一项
  the verdict must be match, mismatch, no_record or unsupported: 结论必须是一致、不一致、查无记录或不支持之一
  the period starts after its end, or in the future: 开始时间晚于截止时间或当前时间
  the list has no verification id: 列表中没有核验编号
  line %d of the list has no verification id: 列表第 %d 行没有核验编号
  the list of ids is too long for this page, so use the command: 编号太多，请改用命令行
  the start of the period %w: 开始时间%w
  the end of the period %w: 截止时间%w
  must be a time such as 2027-01-31 09:30 or 2027-01-31T09:30:00+08:00: 的格式应如 2027-01-31 09:30 或 2027-01-31T09:30:00+08:00
  An operator has revoked this verdict (%s). Do not rely on it, and verify again.: 管理员已作废该结论（%s）。请勿采信，并重新核验。
  An operator has revoked the verdict. Verify this row again.: 管理员已作废该结论，请重新核验这一行。
  Erase everything with this number: 删除该号码的全部记录
  This cannot be undone, and asking again will cost money. Erase?: 删除后无法恢复，再次核验会重新计费。确定删除吗？
  "Verifications erased: %d. Today's guesses are reset. The ledger and the totals stay; they name no person.": 已删除 %d 条核验记录，并清零今日的尝试次数。调用明细和汇总不含个人信息，仍会保留。
