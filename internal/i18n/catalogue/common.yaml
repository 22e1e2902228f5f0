en:
  # Codes.
  =abandoned: the worker went silent
  =billing: Billing
  =budget_exhausted: budget spent
  =bulk: files and batches
  =capped: the vendor's limit for the person
  =check: Check
  =client: Client
  =daily: Daily budget
  =deadline_exceeded: out of time
  =detail:id_number: the ID number is wrong for the phone
  =detail:name: the name is wrong for the phone
  =detail:name_and_id_number: the name and the ID number are both wrong for the phone
  =detail:name_vs_id_number: the name is wrong for the ID number
  =detail:other: the vendor does not say what is wrong
  =draft: awaiting confirmation
  =forgotten: erased
  =id_name: ID number and name
  =id_number: ID number
  =in_doubt: in doubt
  =interactive: single requests
  =locked_out: our account was refused
  =match: Match
  =mismatch: No match
  =month: Month
  =monthly: Monthly budget
  =name: Name
  =no_record: No record
  =outcome: Outcome
  =phone: Phone number
  =phone_id_name: Phone, ID number and name
  =phone_name: Phone and name
  =price: Price
  =purpose: The purpose
  =reference: The number
  =rejected: input refused
  =too_many_attempts: too many attempts
  =unknown: no usable response
  =unsupported: Not supported
  =vendor: Vendor
  =vendor_account: our account was refused
  =vendor_code: Vendor's code
  =vendor_limit: the vendor's limit for the person
  =vendor_rejected: input refused
  =vendor_request_id: Vendor's request id
  =verification_id: Verification

zh:
  # Codes.
  =abandoned: 工作进程中途失联
  =billed: 已计费
  =billing: 计费
  =budget_exhausted: 预算已用完
  =bulk: 文件和批量
  =call_id: 调用编号
  =cancelled: 已取消
  =capped: 此人今日已达供应商上限
  =charged: 实收
  =check: 核验类型
  =client: 业务方
  =completed: 已完成
  =daily: 日预算
  =day: 日期
  =deadline_exceeded: 已超时
  =detail:id_number: 身份证号与手机号不符
  =detail:name: 姓名与手机号不符
  =detail:name_and_id_number: 姓名和身份证号均与手机号不符
  =detail:name_vs_id_number: 姓名与身份证号不符
  =detail:other: 供应商未说明哪一项不符
  =done: 已完成
  =draft: 待确认
  =failed: 失败
  =false: 否
  =finished_at: 结束时间
  =forgotten: 已删除
  =free: 不计费
  =id_name: 身份证二要素
  =id_number: 身份证号
  =in_doubt: 计费存疑
  =interactive: 单笔请求
  =invalid: 无效
  =joined: 合并
  =locked_out: 我方账户被拒
  =match: 一致
  =mismatch: 不一致
  =month: 月份
  =monthly: 月预算
  =name: 姓名
  =no_record: 查无记录
  =outcome: 调用结果
  =phone: 手机号
  =phone_id_name: 手机号三要素
  =phone_name: 手机号二要素
  =price: 单价
  =purpose: 用途代码
  =queued: 排队中
  =reference: 业务单号
  =rejected: 输入被拒
  =requests: 请求数
  =running: 核验中
  =saved: 节省
  =spent: 支出
  =started_at: 开始时间
  =stored: 复用
  =throttled: 被限流
  =too_many_attempts: 尝试次数过多
  =true: 是
  =unavailable: 服务不可用
  =unknown: 未收到有效应答
  =unsupported: 不支持
  =vendor: 供应商
  =vendor_account: 我方账户被拒
  =vendor_code: 供应商返回码
  =vendor_limit: 此人今日已达供应商上限
  =vendor_rejected: 输入被拒
  =vendor_request_id: 供应商流水号
  =verification_id: 核验编号
  =was_in_doubt: 曾经存疑
  =simulated: 模拟结果

  # Joins, numbers and times.
  "%s %s": "%s%s"
  "%s and %s": "%s 和 %s"
  "%s of %s": "%s / %s"
  "%s: %w": "%s：%w"
  "%w; %w": "%w；%w"
  "; ": "；"
  "%d s": "%d 秒"
  "%d min": "%d 分钟"
  "%d hours": "%d 小时"
  "%d days": "%d 天"
  "%s ago, at %s": "%s前（%s）"

  # Every page.
  Overview: 概览
  One person: 单笔核验
  Files: 文件核验
  Find: 查询
  Money: 费用
  Queues: 队列
  Back to the console: 返回控制台
  Nothing yet: 暂无数据
  Sign in: 登录
  Sign out: 退出
  User name: 用户名
  Password: 密码
  The name or the password is wrong.: 用户名或密码错误。
  Too many attempts have failed. Try again in %d s.: 失败次数过多，请 %d 秒后再试。
  Your role cannot access this page.: 你的角色无权访问此页面。
  The server is not responding. What you see is from: 服务器没有响应，当前内容停留在
  The service is too busy just now. Try again in a moment.: 系统繁忙，请稍后再试。
  This is a demo. The vendor and the people are made up, and so is any traffic that goes on by itself.: 这是演示环境：供应商、人员和自动产生的请求都是虚构的。
