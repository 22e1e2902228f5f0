zh:
  # One person.
  Check one person: 核验一个人
  What to check: 核验类型
  Paying client: 费用归属
  Order or consent number (optional): 业务单号或授权编号（选填）
  Purpose code (optional): 用途代码（选填）
  Verify: 核验
  Choose one: 请选择
  The chosen client is no longer available, so nothing was done. Choose another.: 所选业务方已不可用，本次未执行任何操作。请重新选择。
  The chosen check is no longer available, so nothing was done. Choose another.: 所选核验类型已不可用，本次未执行任何操作。请重新选择。
  The request did not complete. What you entered is kept, so you can try again.: 请求未完成。已填写的内容仍然保留，可以重试。
  This client has used up its quota. Try again in %s.: 本业务方的请求配额已用完，请 %s后再试。
  These details belong together. You can go on.: 以上信息属于同一个人，可以继续办理。
  These details do not belong together. Ask the person to look over each, and to use a number in their own name. A new number can take ten working days to show.: 以上信息不属于同一个人。请对方逐项核对，并使用本人名下的号码。新办的号码最长要十个工作日才能查到。
  "For you only, since it would help someone who is guessing: %s.": 仅供内部参考，请勿告知对方，以免被用来试探：%s。
  No record was found, which says nothing against the person. Check the number, or offer another way to verify.: 没有查到记录，这不代表信息有误。请核对号码，或改用其他方式核验。
  No vendor covers this kind of number. Offer another way to verify.: 现有供应商都不支持这类号码，请改用其他方式核验。
  Could not be checked: 未能核验
  This says nothing against the person.: 这不代表对方的信息有误。
  These totals include simulated calls, which cost nothing and are left out once the vendors change.: 以下统计包含模拟调用，这些调用不产生实际费用，更换供应商后不再计入。
  The form must be sent as UTF-8.: 表单必须以 UTF-8 编码提交。
  This file has simulated verdicts.: 此文件含有来自模拟供应商的结果。
  This verdict is simulated.: 此结果来自模拟供应商。
  Try again from %s.: 请在 %s 之后重试。
  Verified %s.: 核验于 %s。
  This result was stored, so it cost nothing.: 使用的是已有结果，本次没有产生费用。
  "If their record has just been corrected:": 如果对方刚刚更正过登记信息：
  It can be checked again once it is a minute old.: 一分钟后才可以重新核验。
  Check again for %s: 重新核验（费用 %s）

  # Failures.
  A call was sent but no usable response arrived, so it may have been billed. Submitting again may be billed too.: 请求已发给供应商，但没有收到有效应答，可能已经计费。再次提交可能再次计费。
  An operator erased this identity while it was being verified.: 核验期间，管理员删除了此人的信息。
  The verification was cancelled before a call was sent. Nothing was billed.: 发给供应商之前已被取消，未计费。
  No vendor could be called before the deadline. Nothing was billed.: 时限内没有可用的供应商，未计费。
  "The vendor account is unusable: its key is wrong or its credit is used up.": 供应商账户不可用：密钥错误或余额不足。
  The vendor rejected this input.: 供应商不接受这组信息。
  The vendor's daily limit of calls for this identity is reached.: 此人今日的核验次数已达供应商上限。
  This client has tried too many different identities with this phone or ID number today. Nothing was billed.: 本业务方今天用该手机号或身份证号尝试的组合过多，未计费。
  This client's budget or every vendor's budget is spent.: 本业务方或所有供应商的预算已用完。
