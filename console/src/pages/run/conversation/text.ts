import { translated } from "@/text/language";

export const useText = translated({
  title: ["Conversation", "对话"],
  numbered: [(number: number) => `Conversation ${number}`, (number: number) => `对话 ${number}`],
  branchOf: [
    (number: number) => `It branches from conversation ${number}.`,
    (number: number) => `从对话 ${number} 分支而来。`,
  ],
  turn: [(number: number) => `Turn ${number}`, (number: number) => `第 ${number} 轮`],
  turns: [(turns: string) => `Turns: ${turns}`, (turns: string) => `共 ${turns} 轮`],
  replayedTurns: [(turns: string) => `Replayed: ${turns}`, (turns: string) => `回放 ${turns} 轮`],
  unpriced: [(turns: string) => `Of unknown cost: ${turns}`, (turns: string) => `${turns} 轮费用未知`],
  earlier: [(turns: string) => `Show earlier turns (${turns})`, (turns: string) => `显示更早的轮次（${turns}）`],
  later: ["It goes on. Load the later turns", "对话尚未结束，加载后续轮次"],
  instructions: ["Instructions", "系统指令"],
  newInstructions: ["Instructions, changed from here on", "系统指令（自此轮起有变）"],
  reasoning: ["Reasoning", "推理过程"],
  user: ["User", "用户"],
  assistant: ["Model", "模型"],
  tool: ["Tool", "工具"],
  system: ["System", "系统"],
  result: ["Result", "结果"],
  approval: ["Approval", "审批"],
  showAll: [(all: string) => `Show all ${all} characters`, (all: string) => `显示全部 ${all} 个字符`],
  whole: ["The whole record", "完整记录"],
});
