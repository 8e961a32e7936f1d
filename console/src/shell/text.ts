import { translated } from "@/text/language";

export const useText = translated({
  skip: ["Skip to the content", "跳到正文"],
  menu: ["Menu", "菜单"],
  applications: ["Applications", "应用"],
  theme: ["Switch between light and dark", "切换浅色或深色"],
  signIn: ["Sign in", "登录"],
  signOut: ["Sign out", "退出登录"],
  token: ["Token", "访问令牌"],
  needsToken: [
    "This server needs a token. It is kept in this browser until you sign out.",
    "此服务器需要访问令牌。令牌会保存在此浏览器中，直到你退出登录。",
  ],
  makeToken: [
    "No token? Open the sign-in link that the server printed when it started, or ask an admin to create a token for you.",
    "没有令牌？请打开服务器启动时打印的登录链接，或请管理员为你创建令牌。",
  ],
  badToken: ["The token is unknown, or has been revoked.", "令牌不存在，或已被吊销。"],
  viewer: ["Viewer", "只读"],
  operator: ["Operator", "操作员"],
  admin: ["Admin", "管理员"],
  notFound: ["Not found", "页面不存在"],
  noSuchPage: ["There is no page at this address", "此地址没有对应的页面"],
  home: ["Go to the overview", "返回总览"],
});
