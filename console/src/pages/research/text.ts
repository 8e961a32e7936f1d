import { CircleDashed, CircleMinus, CirclePlus, TriangleAlert } from "lucide-react";
import { translated } from "@/text/language";
import { look } from "@/ui/states";

export const STANCES = {
  positive: look("good", CirclePlus, "Positive", "积极"),
  neutral: look("idle", CircleMinus, "Neutral", "中性"),
  cautious: look("waiting", TriangleAlert, "Cautious", "谨慎"),
  none: look("idle", CircleDashed, "No view", "暂无观点"),
};

/** Words that several of the research views use. */
export const useText = translated({
  research: ["Research", "股票研究"],
  company: ["Company", "公司"],
  view: ["View", "观点"],
  confidence: ["Confidence", "置信度"],
  completeness: ["Data completeness", "数据完整度"],
  high: ["High", "高"],
  medium: ["Medium", "中"],
  low: ["Low", "低"],
  en: ["English", "英文"],
  zh: ["Chinese", "中文"],
  rules: ["Rules", "规则"],
  model: ["Model", "模型"],
  writtenBy: ["Written by", "撰写方式"],
  language: ["Language", "语言"],
  asOf: ["As of", "截至"],
  dated: [
    (day: string) => `This is the company as of ${day}. Nothing filed later is shown.`,
    (day: string) => `这是截至 ${day} 的研究，不含此后披露的任何内容。`,
  ],
  period: ["Period ended", "报告期末"],
  close: ["Last close", "最新收盘价"],
  overYear: ["1 year", "近一年"],
  signals: ["Risk signals", "风险信号"],
  versionNumber: [(number: number) => `Version ${number}`, (number: number) => `第 ${number} 版`],
  page: [(number: number) => `p. ${number}`, (number: number) => `第 ${number} 页`],
  noFigures: ["No figures were read", "没有读到财务数据"],
  noFiguresHint: [
    "Add company facts, exported statements or a whole annual report, and update the report.",
    "请补充财务报表导出文件或完整的年度报告，然后更新报告。",
  ],
});
