zh:
  # What is wrong with a field. Each follows its name.
  phone: 手机号
  ID number: 身份证号
  name: 姓名
  is empty: 内容为空
  "is masked: some characters are hidden": 已脱敏，部分字符被隐藏
  contains a character that is not allowed: 含有不允许的字符
  must have 11 digits: 必须是 11 位数字
  "is not a mobile number: those start with 13 to 19": 必须以 13 至 19 开头
  "is not a mainland number: the only country code is +86": 不是中国大陆号码，仅支持 +86
  contains more than one number: 填了不止一个号码
  must have 18 characters, or 15 digits on a first-generation card: 必须是 18 位，一代证为 15 位
  "fails its checksum: a character is wrong": 校验位不符，其中有一位填错了
  does not start with a province code: 开头不是有效的省份代码
  contains an impossible birth date: 中的出生日期不存在
  contains a birth date in the future: 中的出生日期晚于今天
  has 15 digits and an unclear century, or was cut short; give the 18-character number: 只有 15 位且无法确定出生年份，也可能被截断了，请提供 18 位号码
  looks like a passport, travel permit or other card; only 18-character ID numbers can be checked: 像是护照、通行证或其他证件的号码，仅支持 18 位身份证号
  is longer than 150 characters: 超过 150 个字符
  contains no letter or Chinese character: 中没有汉字或字母
  "is garbled: it was decoded with the wrong encoding; get it again from its source": 是编码错误造成的乱码，请从原始来源重新获取
  "contains a look-alike character (a radical, a mark or a foreign letter): type the name again": 含有形似文字的部首、附加符号或外文字母，请重新输入
  "contains a symbol that no ID card has: to separate the parts of the name, use · (U+00B7)": 含有证件上不会出现的符号；如果是间隔号，请改用“·”
  is a placeholder for a missing name: 是占位内容，不是真实姓名
  "contains a digit, symbol or remark that no ID card has: give only the name": 含有数字、符号或备注，请只填姓名
  has lost a character in a change of encoding; export it again as UTF-8 or XLSX: 在转换编码时丢了字，请重新导出为 UTF-8 或 XLSX
  is a spreadsheet's error value: 是表格的错误值
  "is damaged: a spreadsheet stored it as a number and lost digits; export it again as text": 被表格当作数值保存，丢了位数，请以文本格式重新导出
  must be up to 64 ASCII letters, digits and punctuation marks, with no space: 只能用英文字母、数字和半角标点，不含空格，最多 64 个字符
  must not contain the identity's phone or ID number, since it is logged: 会写入日志，不能包含此人的手机号或身份证号
  the reference and the purpose %w: 业务单号和用途代码%w
