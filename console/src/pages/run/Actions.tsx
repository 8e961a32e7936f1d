import { Button } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import {
  CircleStop,
  FlaskConical,
  GitFork,
  ListRestart,
  type LucideIcon,
  Pause,
  Play,
  RotateCcw,
  RotateCw,
  StepForward,
  Trash2,
} from "lucide-react";
import { useState } from "react";
import { Link } from "react-router";
import { api, keyed } from "@/api/client";
import { useAction, useMay } from "@/api/queries";
import { type Run, whyQuery } from "@/api/runs";
import { ownPage } from "@/shell/sections";
import { pick } from "@/text/language";
import { useWords } from "@/text/words";
import {
  BudgetDialog,
  CaseDialog,
  DeleteDialog,
  FailedItemsDialog,
  ForkDialog,
  RestartDialog,
  TerminateDialog,
} from "./dialogs";
import { childrenQuery } from "./queries";
import { useText } from "./text";

const DIALOGS = {
  budget: BudgetDialog,
  case: CaseDialog,
  delete: DeleteDialog,
  failedItems: FailedItemsDialog,
  fork: ForkDialog,
  restart: RestartDialog,
  terminate: TerminateDialog,
};
type Verb = "pause" | "resume" | "step" | "retry";
type Offer = { when: boolean; label: string; icon: LucideIcon; does: Verb | keyof typeof DIALOGS; isMain?: boolean };

/** Whether a child run failed, and its step went on. The server has the last word, and says why if it refuses. */
function useHasFailedItems(run: Run): boolean {
  const isFinished = run.state === "finished";
  const mayHave = !run.parentId && (isFinished || run.state === "error") && run.childCount > 0 && run.errorCount > 0;
  const failed = useQuery({ ...childrenQuery(run.id, { state: "error", deep: isFinished }), enabled: mayHave }).data;
  const wentOn = new Set(run.steps.filter(({ state, error }) => state === "success" && !error).map(({ name }) => name));
  return mayHave && !!failed?.rows.some(({ parentStep }) => isFinished || wentOn.has(parentStep ?? ""));
}

export function Actions({ run }: { run: Run }) {
  const [t, words, mayAct] = [useText(), useWords(), useMay("operator")];
  const [dialog, setDialog] = useState<keyof typeof DIALOGS>();
  const action = useAction((verb: Verb, key) =>
    api.POST(`/api/runs/{runId}/${verb}`, { params: { path: { runId: run.id } }, ...keyed(key) }),
  );
  // A run is told to pause before its steps in progress end, and only then does its state say so.
  const reasons = useQuery(whyQuery(run)).data?.reasons ?? [];
  const pause = reasons.find(({ code, step }) => !step && ["paused", "budget"].includes(code));
  const hasDiverged = reasons.some(({ code }) => code === "diverged");
  const hasFailedItems = useHasFailedItems(run);
  const [isTop, hasEnded, isBatch] = [!run.parentId, !!run.endedAt, run.flow.endsWith(" (test cases)")];
  const isPaused = !hasEnded && (run.state === "paused" || !!pause || hasDiverged);
  const isHeld = !hasEnded && !isPaused && run.steps.some((step) => step.held);
  const isUndoing = run.steps.some((step) => step.status === "COMPENSATING");
  const offers: Offer[] = [
    { when: isTop && run.state === "error", label: words.retry, icon: RotateCw, does: "retry", isMain: true },
    { when: hasFailedItems, label: t.retryItems, icon: ListRestart, does: "failedItems" },
    {
      when: isTop && isPaused,
      label: t.resume,
      icon: Play,
      does: pause?.code === "budget" ? "budget" : "resume",
      isMain: true,
    },
    { when: isTop && !hasEnded && hasDiverged, label: t.restart, icon: RotateCcw, does: "restart" },
    { when: isTop && isHeld, label: t.stepOnce, icon: StepForward, does: "step", isMain: true },
    { when: isTop && isHeld, label: t.goOn, icon: Play, does: "resume" },
    { when: isTop && !hasEnded && !isPaused && run.state !== "debugging", label: t.pause, icon: Pause, does: "pause" },
    { when: isTop && !isBatch && !isUndoing, label: t.fork, icon: GitFork, does: "fork" },
    { when: isTop && hasEnded && !isBatch, label: t.makeCase, icon: FlaskConical, does: "case" },
    { when: !hasEnded, label: t.terminate, icon: CircleStop, does: "terminate" },
    { when: isTop && hasEnded, label: words.remove, icon: Trash2, does: "delete" },
  ];
  const [Dialog, own] = [dialog && DIALOGS[dialog], ownPage(run)];
  return (
    <>
      {isTop && isBatch && (
        <Button component={Link} to={`/batches/${run.id}`} variant="default">
          {t.batch}
        </Button>
      )}
      {own && (
        <Button component={Link} to={own.to} variant="default">
          {pick(own.label)}
        </Button>
      )}
      {offers
        .filter(({ when }) => when && mayAct)
        .map(({ label, icon: Icon, does, isMain }) => (
          <Button
            key={label}
            variant={isMain ? "filled" : "default"}
            leftSection={<Icon />}
            loading={action.isPending && action.variables === does}
            onClick={() => (does in DIALOGS ? setDialog(does as keyof typeof DIALOGS) : action.mutate(does as Verb))}
          >
            {label}
          </Button>
        ))}
      {Dialog && <Dialog run={run} onClose={() => setDialog(undefined)} />}
    </>
  );
}
