en:
  =cancelling: cancelling
  =max_cost_exceeded: over the confirmed maximum

zh:
  # Files.
  Verify a file: 核验一个文件
  An Excel or CSV file: Excel 或 CSV 文件
  Upload: 上传
  Up to %d MiB and %s rows. You will see the cost before anything is spent. The file is kept encrypted, and erased after a day.: 最大 %d MiB、%s 行。确认费用之后才会开始核验。文件加密保存，一天后自动删除。
  File: 文件
  Status: 状态
  People: 人数
  By: 操作人
  Erased at: 自动删除时间
  Rows: 总行数
  New people: 需新核验
  Known already, so free: 已有结果（免费）
  Repeated rows: 重复行
  Invalid rows: 无效行
  Expected cost: 预计费用
  At most %s. It takes about %s.: 最多 %s，大约需要 %s。
  Only %s of budget is left today. The rest will wait for more, until the file is erased.: 今日预算只剩 %s。其余的人会等待新的预算，直到文件被删除。
  "%s people were not looked up, because the preview quota is used up. They may be free.": 有 %s 人超出了预览配额，已按新核验估算，实际可能免费。
  "%s rows are hidden. They are verified too.": 有 %s 行被隐藏，这些行也会核验。
  Confirm and start: 确认并开始
  "%s of %s people are done.": 共 %[2]s 人，已完成 %[1]s 人。
  You can close this page. The job goes on.: 可以关闭此页面，任务会继续进行。
  Cancel the rest: 取消剩余部分
  Download the results: 下载结果
  Erase the file: 删除文件
  Erase this file? Whatever has not been sent is cancelled.: 确定删除此文件吗？尚未发给供应商的核验会被取消。
  It is erased at %s.: 文件将于 %s 自动删除。
  How it is read: 读取方式
  Find it by its header: 按表头自动识别
  Column %s: "%s 列"
  Encoding: 编码
  Sheet: 工作表
  There is no header row: 没有表头行
  Read it this way: 按此方式读取
  Read it as GBK, as Chinese Excel saves it: 按 GBK 读取（中文版 Excel 的默认编码）
  Choose a file that is not empty.: 请选择一个有内容的文件。
  The file did not arrive in full. Upload it again.: 文件没有传完，请重新上传。
  The file is larger than %d MiB. Split it.: 文件超过 %d MiB，请拆分后上传。
  The file has more than %d rows or %d cells. Split it.: 文件超过 %d 行或 %d 个单元格，请拆分后上传。
  This client has %d files already. Erase one first.: 本业务方已有 %d 个文件，请先删除一个。
  The storage limit for files has been reached. Erase one, or try again later.: 文件存储空间已满，请删除一个文件或稍后再试。
  This file cannot be read. Open it in a spreadsheet program and save it again.: 无法读取此文件，请用表格软件打开后重新保存。
  This file has expired or has been erased.: 此文件已过期或已被删除。
  Someone has changed this job meanwhile. Look at it again.: 此任务刚刚有变动，请返回重新查看。
  The file has not been read yet. Read it below, or erase it and upload it again.: 文件尚未读取。请在下方读取，或删除后重新上传。
  Paid for by: 付费业务方
  Why rows are invalid (they are not verified or billed): 无效原因（这些行不核验、不计费）
  Number of rows: 行数
  Row numbers: 行号
  You have changed how the file is read. Press “Read it this way” to see the new cost.: 读取方式已更改，请点击“按此方式读取”查看新的费用。
  Ended, %s failed: 已结束，%s 人失败
  "%s could not be checked: %s": "%s 人未能核验：%s"

  # Cancelling and resuming.
  =cancelling: 正在取消
  Cancel the rest of this file? You can download what is done, and resume later.: 确定取消此文件的剩余部分吗？已完成的结果可以下载，之后也可以继续核验。
  No more calls are sent for this file. You can download the results when those already sent have finished.: 此文件不会再发起新的核验。已发出的核验完成后即可下载结果。
  This job has calls that have not finished. Download the results when it has ended.: 此任务还有核验尚未完成，请在任务结束后再下载结果。
  Resume the job: 继续核验
  If you resume, the whole file still costs at most %s.: 继续核验后，整个文件的费用仍不会超过 %s。

  # The confirmed maximum.
  Being verified already: 已在核验中
  The maximum includes the %s people who are being verified already, in case their other request is cancelled.: 有 %s 人已在其他请求中核验。如果那些请求被取消，将改由本文件付费，因此已计入费用上限。
  =max_cost_exceeded: 超出已确认的费用上限
  A call would cost more than the confirmed maximum. Nothing was billed. Verify it again to confirm the current cost.: 核验费用会超出已确认的上限，因此没有核验，未计费。请重新核验并确认当前费用。
