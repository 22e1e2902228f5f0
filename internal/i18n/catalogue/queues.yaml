zh:
  # Queues.
  webhooks: 回调通知
  Inspect tasks in asynqmon: 在 asynqmon 中查看任务
  A paused queue starts no new task. Its requests wait, and fail if their deadline passes.: 队列暂停后不再开始新任务。其中的请求会一直等待，超过时限即失败。
  Tasks: 任务数
  paused: 已暂停
  Pause: 暂停
  Resume: 恢复
  Pause the queue %s?: 确定暂停队列 %s 吗？
  That queue no longer exists.: 该队列已不存在。
