import { translated } from "@/text/language";

export const useText = translated({
  title: ["Approvals", "审批"],
  inbox: ["Waiting", "待审批"],
  history: ["All", "全部"],
  none: ["Nothing waits for approval", "没有待审批的请求"],
  noneHint: [
    "A step asks with ctx.confirm or “use: approval”, and so does a tool that is marked approval=True.",
    "步骤可通过 ctx.confirm 或“use: approval”发起审批，标记了 approval=True 的工具也会发起审批。",
  ],
  noneEver: ["No approvals yet", "还没有审批记录"],
  seeAll: ["See all that wait", "查看全部待审批请求"],
  named: [(step: string) => `Approval for “${step}”`, (step: string) => `“${step}”的审批`],
  callTool: ["Call the tool", "调用工具"],
  noArguments: ["It takes no arguments.", "没有参数。"],
  asked: ["Asked", "发起于"],
  expires: ["Expires", "到期"],
  approve: ["Approve", "批准"],
  reject: ["Reject", "拒绝"],
  reason: ["Reason (optional)", "理由（可选）"],
  by: [(who: string) => `by ${who}`, (who: string) => `处理人：${who}`],
  nobodyAnswered: ["Nobody answered in time.", "到期前无人处理。"],
  noLongerAsked: ["Its step no longer asks this.", "该步骤已不再需要此审批。"],
  needsOperator: ["It takes an operator to answer this.", "需要操作员权限才能处理。"],
  withheld: [
    "This request is withheld: it may hold data that has been hidden since. It can only be rejected.",
    "此请求可能包含后来被隐藏的数据，因此不予显示，只能拒绝。",
  ],
  isLong: [
    (all: string) => `This is the start of ${all} characters. It can be approved once you have opened it whole.`,
    (all: string) => `以上仅为开头部分（共 ${all} 个字符）。查看完整内容后才能批准。`,
  ],
  showWhole: ["Show the whole request", "显示完整请求"],
  saveWhole: ["Download the whole request", "下载完整请求"],
});
