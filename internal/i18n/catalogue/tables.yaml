en:
  # The console has no flags.
  give %s: with no header row, choose a different column for each field below
  "has columns that may be about different people, %s: choose one person's, or confirm these with %s": "has columns that may be about different people, %[1]s: choose each column below"
  "has more than one %s column, %s: choose with %s and a letter": "has more than one %[1]s column, %[2]s: choose one below"
  "has no %s column: give one the header %s, or choose it with %s and its letter": "has no %[1]s column: choose it below"
  has no column %q, as given by %s: has no column %[1]q
  "has no visible sheet with any rows: choose one of %q with --sheet": "has no visible sheet with any rows: choose one below"
  "line %d does not decode with that --encoding: name the right one, or save the file as XLSX or UTF-8": "line %d is not in that encoding: choose another below, or save the file as XLSX"
  "line %d is not UTF-8: if Excel on Chinese Windows saved the file, add --encoding gb18030; or save it as XLSX": line %d is not UTF-8
  "line %d is not text: if the file is UTF-16, add --encoding utf-16le": "line %d is not text: if the file is UTF-16, choose that below"
  "seems to have no header row: add %s": "seems to have no header row: say so below, and choose each column"
  "sheets %q and %q both have the columns: choose one with --sheet": "sheets %q and %q both have the columns: choose one below"

zh:
  # Result columns, and what is wrong with a row.
  checked-%s: 已核验-%s
  status: 核验状态
  verdict: 核验结果
  detail: 不一致项
  error: 原因
  verification_id: 核验编号
  simulated: 模拟结果
  The result has expired or has been erased.: 结果已过期或已被删除。
  the job was stopped before this row had a result: 此行还没有结果，任务就已停止
  the row changed while the file was being verified: 核验期间此行被修改过
  the line has a key twice: 此行有重复的键
  the line is not one JSON object: 此行不是一个 JSON 对象
  "the row has a formula that was never calculated: open the file in a spreadsheet program, save it and run again": 此行有未计算的公式，请用表格软件打开并保存后重试
  "the row has more cells than the header, so they may have shifted: put quotes around any cell that holds the separator": 此行的单元格比表头多，可能已错位，请给含分隔符的单元格加上引号

  # What is wrong with a file. Each follows its name.
  sheet %q %w: 工作表“%s”%w
  has no rows: 没有任何数据行
  give %s: 没有表头时，请在下方为每一项选择不同的列
  "seems to have no header row: add %s": 似乎没有表头行，请在下方勾选“没有表头行”并选择各列
  "has a person in row %d, above the header in row %d: move the header to the top": 第 %d 行已有人员数据，表头却在第 %d 行，请把表头移到最上方
  "has columns that may be about different people, %s: choose one person's, or confirm these with %s": "%[1]s 可能不是同一个人的信息，请在下方逐项选择"
  "has more than one %s column, %s: choose with %s and a letter": 有多个%[1]s列：%[2]s，请在下方选择一个
  "has no %s column: give one the header %s, or choose it with %s and its letter": 没有找到%[1]s列，请在下方选择
  has no column %q, as given by %s: 没有 %[1]s 列
  has one column chosen for two fields: 有两项选了同一列
  has fewer columns in its first row than were chosen: 第一行没有所选的列
  has no sheet %q with any rows; it has %q: 没有名为“%s”且有数据的工作表，现有：%s
  "has no visible sheet with any rows: choose one of %q with --sheet": 可见的工作表都没有数据，请在下方选择工作表
  "sheets %q and %q both have the columns: choose one with --sheet": 工作表“%s”和“%s”都有所需的列，请在下方选择一个
  "line %d is not UTF-8: if Excel on Chinese Windows saved the file, add --encoding gb18030; or save it as XLSX": 第 %d 行不是 UTF-8 编码
  "line %d does not decode with that --encoding: name the right one, or save the file as XLSX or UTF-8": 第 %d 行不是所选的编码，请在下方换一种，或另存为 XLSX
  "line %d is not text: if the file is UTF-16, add --encoding utf-16le": 第 %d 行不是文本。如果文件是 UTF-16 编码，请在下方选择
  line %d is longer than %d MiB: 第 %d 行超过 %d MiB
  'line %d has a cell that opens with a quote and does not close with one: close it, and write any quote inside as ""': 第 %d 行有单元格缺少结尾的引号，请补上，内容中的引号要写成 ""
  'has no line that is a JSON object: write one {"phone": ..., "id_number": ..., "name": ...} on each line': '没有一行是 JSON 对象，每行应写成 {"phone": ..., "id_number": ..., "name": ...}'
  has more than %d different keys: 不同的键超过 %d 个
  "has more than %d rows: split it": 超过 %d 行，请拆分
  "has more than %d cells: save it as CSV, or split it": 超过 %d 个单元格，请另存为 CSV 或拆分
  has a cell of more than %d characters: 有单元格超过 %d 个字符
  row %d has more than %d columns: 第 %d 行超过 %d 列
  "row %d has more than %d columns: delete those past column %s": 第 %d 行超过 %d 列，请删除 %s 列之后的列
  "is larger than %d MiB: split it": 超过 %d MiB，请拆分
  "expands to more than %d MiB: save it as CSV, or split it": 解压后超过 %d MiB，请另存为 CSV 或拆分
  "is damaged (%w): open it in a spreadsheet program and save it again": 已损坏，请用表格软件打开后重新保存
  "is protected by a password: save it without one": 设有密码，请去掉密码后保存
  "is in the format of Excel 95: save it as XLSX": 是 Excel 95 格式，请另存为 XLSX
  is an Office document, but not a workbook: 是 Office 文档，但不是工作簿
  "is a web page with no table: open it in a spreadsheet program and save it as XLSX": 是不含表格的网页，请用表格软件打开后另存为 XLSX
  "is %s, which cannot be read: save the list as XLSX or CSV": 无法读取（%s），请把名单另存为 XLSX 或 CSV
  "is %s: rename it to end in %s": 扩展名与内容（%s）不符，请改为 %s
  plain text: 纯文本
  text with tabs: 制表符分隔的文本
  JSON Lines: JSON Lines
  a JSON array: JSON 数组
  a JSON document: JSON 文档
  a compressed archive: 压缩包
  a database file: 数据库文件
  an SQL dump: SQL 导出文件
  an XML document: XML 文档
  a web page: 网页
  a web archive (MHTML): 单文件网页 MHTML
  an XLSX workbook: XLSX 工作簿
  an Excel 97-2003 workbook: Excel 97-2003 工作簿
  an Excel 2003 XML spreadsheet: Excel 2003 XML 表格
  a binary workbook (XLSB): 二进制工作簿 XLSB
  a workbook with macros (XLSM): 含宏的工作簿 XLSM
  a workbook or ZIP archive that is cut short or damaged: 不完整或已损坏的工作簿或压缩包
  an OpenDocument file: OpenDocument 文件
  a Word document: Word 文档
  a PDF: PDF
  a picture: 图片
  a ZIP archive: ZIP 压缩包
  a RAR archive: RAR 压缩包
  a gzip archive: gzip 压缩包
