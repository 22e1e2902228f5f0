zh:
  Sign in with your company account: 使用企业账号登录
  Sign in with a password: 使用密码登录
  Signing in with a password is disabled.: 密码登录已停用。
  The session has ended. Reload the page to sign in.: 登录已失效，请刷新页面后重新登录。
  The single sign-on service is unavailable. Try again later, or tell your administrator.: 单点登录服务暂时不可用，请稍后重试或联系管理员。
  This sign-in has expired, or was started in another browser. Sign in again.: 本次登录已超时，或是在其他浏览器中发起的，请重新登录。
  The single sign-on service rejected this sign-in. Try again, or tell your administrator.: 单点登录服务拒绝了本次登录，请重试或联系管理员。
  The token from the single sign-on service is invalid or has expired. Try again, or tell your administrator.: 单点登录服务返回的令牌无效或已过期，请重试或联系管理员。
  Your account is in no group that may use this console. Ask your administrator for access.: 您的账号不在有权使用本控制台的用户组中，请联系管理员开通权限。
  A session cannot be started, because Redis or the audit log is unavailable. Try again later.: Redis 或审计日志不可用，暂时无法登录，请稍后重试。
