import { translated } from "@/text/language";

export const useText = translated({
  title: ["Tasks", "任务"],
  about: ["A task is a step whose turn has come.", "任务就是已经轮到执行的步骤。"],
  anyStage: ["Any stage", "全部阶段"],
  updated: ["Updated", "更新时间"],
  noTasks: ["No tasks yet", "还没有任务"],
  retryAll: ["Retry all", "全部重试"],
  retryAllTitle: ["Retry the dead letters", "重试死信"],
  retryEvery: [
    "Every dead letter gets fresh attempts, if its run can be retried.",
    "只要所在的运行可以重试，死信就会获得新的尝试次数。",
  ],
  retryMatching: [
    "Every dead letter that matches the filters gets fresh attempts, if its run can be retried.",
    "只要所在的运行可以重试，符合筛选条件的死信就会获得新的尝试次数。",
  ],
  whatRunsAgain: [
    "A finished step that was undone when its run failed runs again, and so does what follows it. Other finished steps do not.",
    "运行失败时已被撤销的步骤及其后续步骤会重新执行。其他已完成的步骤不会。",
  ],
  anyWait: ["Waiting or not", "是否等待不限"],
  onlyUnresolved: ["Only unresolved failures", "仅显示未解决的失败"],
  retried: [(tasks: string) => `Tasks retried: ${tasks}.`, (tasks: string) => `已重试 ${tasks} 个任务。`],
  skipped: [(tasks: string) => `Left alone: ${tasks}.`, (tasks: string) => `跳过 ${tasks} 个。`],
});
