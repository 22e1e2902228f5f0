zh:
  The history database is unavailable, so expired verifications and the list of requests are missing.: 历史数据库暂时不可用，已过期的核验记录和请求明细未能显示。
  The history database cannot be used, so this action is unavailable. Tell your administrator.: 历史数据库不可用，暂时无法执行此操作。请联系管理员。
  It was lost before it finished, so no client received a result.: 该核验在完成前丢失，业务方没有收到结果。
  Identity erased: 身份信息删除于
  Request time: 请求时间
  Requesting client: 业务方
  Console user: 操作人
  Source of the result: 结果取自
  Caller's reference: 业务单号
  Stated purpose: 用途
  Only the latest requests are shown. The command verifyonce trace lists them all.: 仅显示最近的请求。完整列表请使用 verifyonce trace 命令查询。
  A new verification: 新发起
