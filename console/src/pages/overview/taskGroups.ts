import type { Shapes } from "@/api/client";
import { type Look, TASK_STATUSES, WAITS } from "@/ui/states";

type Query = { status: string; waitsFor?: string };
/** `query` lists these tasks. */
export type TaskGroup = { query: Query; look: Look; stages: [string, number][]; total: number };

function group(query: Query, look: Look, byStage: Record<string, number>): TaskGroup {
  const stages = Object.entries(byStage).filter(([, tasks]) => tasks > 0);
  return { query, look, stages, total: stages.reduce((total, [, tasks]) => total + tasks, 0) };
}

/** By status, with the tasks that wait apart from those that are being worked on. Empty groups are left out. */
export function taskGroups({ byStatusAndStage, byWaitAndStage, unresolved }: Shapes["TaskSummary"]): TaskGroup[] {
  const waiting = Object.entries(WAITS).map(([waitsFor, look]) =>
    group({ status: "RUNNING", waitsFor }, look, byWaitAndStage[waitsFor] ?? {}),
  );
  const all = Object.entries(TASK_STATUSES).flatMap(([status, look]) => {
    const byStage = { ...byStatusAndStage[status] };
    if (status !== "RUNNING")
      return group({ status }, unresolved[status] === 0 ? { ...look, tone: "idle" } : look, byStage);
    for (const [stage, tasks] of waiting.flatMap(({ stages }) => stages))
      byStage[stage] = (byStage[stage] ?? 0) - tasks;
    return [group({ status, waitsFor: "nothing" }, look, byStage), ...waiting];
  });
  return all.filter(({ total }) => total > 0);
}

export function totalOf(groups: TaskGroup[], isWanted: (query: Query) => boolean): number {
  return groups.reduce((sum, { query, total }) => sum + (isWanted(query) ? total : 0), 0);
}
