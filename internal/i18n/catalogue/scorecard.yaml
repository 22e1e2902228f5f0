zh:
  Vendor scorecard for %s: "%s 供应商评分表"
  Mobile carrier: 运营商
  Calls made: 调用次数
  Cost per usable verdict: 有效结果单价
  In-doubt rate: 存疑率
  Median latency: 耗时中位数
  95th percentile: P95 耗时
  China Mobile: 中国移动
  China Unicom: 中国联通
  China Telecom: 中国电信
  China Broadnet: 中国广电
  Unknown carrier: 未知运营商
  A usable verdict is a match or a mismatch. The four shares are of all verdicts, and the in-doubt rate is of all calls.: 有效结果指“一致”或“不一致”。四项占比以全部核验结果为基数，存疑率以全部调用为基数。
