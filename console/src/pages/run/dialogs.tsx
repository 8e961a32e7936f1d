import { Checkbox, List, Modal, MultiSelect, Text, TextInput } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { Navigate, useNavigate } from "react-router";
import { api, bodyOf, keyed, type Shapes } from "@/api/client";
import { flowsQuery, meQuery } from "@/api/queries";
import { type Run, runQuery } from "@/api/runs";
import { ownPage } from "@/shell/sections";
import { useWords } from "@/text/words";
import { address, runAddress } from "@/ui/address";
import { ActionDialog, type Budget, BudgetFields, CodeField, readJson, readObject } from "@/ui/forms";
import { Loaded } from "@/ui/Loaded";
import { Notice } from "@/ui/Page";
import { Value } from "@/ui/Value";
import { Part } from "./parts";
import { attemptsQuery } from "./queries";
import { useText } from "./text";

type Props = { run: Run; onClose: () => void };

const of = (runId: string) => ({ params: { path: { runId } } });

export function TerminateDialog({ run, onClose }: { run: { id: string }; onClose: () => void }) {
  const t = useText();
  const [skipUndo, setSkipUndo] = useState(false);
  const { data: whole, isPending } = useQuery(runQuery(run.id));
  const act = (key: string) =>
    api.POST("/api/runs/{runId}/terminate", { ...of(run.id), ...keyed(key), body: { skipUndo } });
  return (
    <ActionDialog
      title={t.terminateTitle}
      confirm={t.terminate}
      danger
      disabled={isPending}
      act={act}
      onClose={onClose}
    >
      <Text>{t.terminateWarning}</Text>
      {whole?.parentId && (
        <Notice tone={whole.endsParent ? "bad" : "waiting"}>
          <Text size="sm">{whole.endsParent ? t.endsParent : t.parentGoesOn}</Text>
        </Notice>
      )}
      <Checkbox label={t.skipUndo} checked={skipUndo} onChange={(event) => setSkipUndo(event.target.checked)} />
    </ActionDialog>
  );
}

export function DeleteDialog({ run, onClose }: Props) {
  const [t, words, navigate] = [useText(), useWords(), useNavigate()];
  const act = () => api.DELETE("/api/runs/{runId}", of(run.id));
  return (
    <ActionDialog
      title={t.deleteTitle}
      confirm={words.remove}
      danger
      act={act}
      onDone={() => navigate("/runs")}
      onClose={onClose}
    >
      <Text>{t.deleteWarning}</Text>
    </ActionDialog>
  );
}

export function BudgetDialog({ run, onClose }: Props) {
  const t = useText();
  const [body, setBody] = useState<Budget>({
    budgetTokens: run.budget.tokens ?? undefined,
    budgetUsd: run.budget.usd ?? undefined,
  });
  const act = (key: string) => api.POST("/api/runs/{runId}/resume", { ...of(run.id), ...keyed(key), body });
  return (
    <ActionDialog title={t.raiseBudget} confirm={t.resume} act={act} onClose={onClose}>
      <Text>{t.budgetIsTotal}</Text>
      <BudgetFields budget={body} onChange={setBody} />
    </ActionDialog>
  );
}

/** Only the reply names the effects, so the dialog stays open to show them. */
export function RestartDialog({ run, onClose }: Props) {
  const [t, words] = [useText(), useWords()];
  const [repeats, setRepeats] = useState<string[]>();
  const act = async (key: string) => {
    const body = { restartStep: true };
    setRepeats((await bodyOf(api.POST("/api/runs/{runId}/resume", { ...of(run.id), ...keyed(key), body }))).repeats);
  };
  if (!repeats)
    return (
      <ActionDialog title={t.restartTitle} confirm={t.restart} danger staysOpen act={act} onClose={onClose}>
        <Text>{t.restartWarning}</Text>
      </ActionDialog>
    );
  return (
    <Modal opened onClose={onClose} title={t.restarted} size="lg" closeButtonProps={{ "aria-label": words.close }}>
      <Text>{repeats.length ? t.repeats : t.noRepeats}</Text>
      <List size="sm" mt="xs">
        {repeats.map((effect, at) => (
          <List.Item key={at} className="mono prose">
            {effect}
          </List.Item>
        ))}
      </List>
    </Modal>
  );
}

export function FailedItemsDialog({ run, onClose }: Props) {
  const [t, words] = [useText(), useWords()];
  const act = (key: string) =>
    api.POST("/api/runs/{runId}/retry", { ...of(run.id), ...keyed(key), body: { failedItems: true } });
  return (
    <ActionDialog title={t.retryItems} confirm={words.retry} act={act} onClose={onClose}>
      <Text>{t.retryItemsHint}</Text>
    </ActionDialog>
  );
}

export function ForkDialog({ run, onClose }: Props) {
  const [t, navigate] = [useText(), useNavigate()];
  const flow = useQuery(flowsQuery).data?.find((each) => each.name === run.flow);
  const [from, setFrom] = useState<string[]>([]);
  const [[outputs, setOutputs], [input, setInput]] = [useState(""), useState("")];
  const [[current, setCurrent], [budget, setBudget]] = [useState(false), useState<Budget>({})];
  const act = async (key: string) => {
    const body = {
      from,
      current,
      outputs: readObject(t.forkOutputs, outputs),
      input: readObject(t.forkInput, input),
      ...budget,
    };
    return bodyOf(api.POST("/api/runs/{runId}/fork", { ...of(run.id), ...keyed(key), body }));
  };
  return (
    <ActionDialog
      title={t.forkTitle}
      confirm={t.fork}
      act={act}
      onDone={(fork) => navigate(runAddress(fork.id))}
      onClose={onClose}
    >
      <Text>{t.forkHint}</Text>
      <MultiSelect
        label={t.forkFrom}
        data={run.steps.map((step) => step.name)}
        value={from}
        onChange={setFrom}
        searchable
        limit={100}
      />
      {flow?.startable && (
        <>
          <CodeField
            label={t.forkOutputs}
            placeholder={JSON.stringify({ [run.steps[0]?.name ?? ""]: "…" })}
            value={outputs}
            onText={setOutputs}
          />
          <CodeField label={t.forkInput} placeholder='{"name": "…"}' value={input} onText={setInput} />
          {flow.version !== run.version && (
            <Checkbox label={t.forkCurrent} checked={current} onChange={(event) => setCurrent(event.target.checked)} />
          )}
        </>
      )}
      <BudgetFields budget={budget} onChange={setBudget} />
    </ActionDialog>
  );
}

export function CaseDialog({ run, onClose }: Props) {
  const [t, words, navigate] = [useText(), useWords(), useNavigate()];
  const [name, setName] = useState("");
  const act = () => api.POST("/api/cases", { body: { flow: run.flow, name: name.trim(), fromRun: run.id } });
  return (
    <ActionDialog
      title={t.makeCase}
      confirm={t.addCase}
      act={act}
      onDone={() => navigate(address("/cases", { flow: run.flow }))}
      onClose={onClose}
    >
      <Text>{t.caseHint}</Text>
      <TextInput
        label={words.name}
        required
        data-autofocus
        value={name}
        onChange={(event) => setName(event.target.value)}
      />
    </ActionDialog>
  );
}

export function SignalDialog({ runId, name, onClose }: { runId: string; name: string; onClose: () => void }) {
  const t = useText();
  const { data: run, isFetchedAfterMount } = useQuery({ ...runQuery(runId), refetchOnMount: "always" });
  const [now, own] = [run?.steps.find((each) => each.name === name), run && ownPage(run)];
  // The answer is for the question that was first shown, though the step may ask another meanwhile.
  const [step, setStep] = useState<Shapes["Step"]>();
  if (!step && now && isFetchedAfterMount) setStep(now);
  const by = useQuery(meQuery).data?.name;
  const [data, setData] = useState(JSON.stringify({ approved: true, by }, null, 2));
  const signal = step?.signal;
  const label = t.signalData(signal ?? "…");
  const act = async (key: string) => {
    const body = { name: signal ?? "", data: readJson(label, data), step: name, wait: step?.waitId };
    return api.POST("/api/runs/{runId}/signal", { ...of(runId), ...keyed(key), body });
  };
  if (own) return <Navigate to={own.to} />;
  return (
    <ActionDialog title={t.answerTitle(name)} confirm={t.send} disabled={!signal} act={act} onClose={onClose}>
      {step && (!step.waitId || now?.waitId !== step.waitId) && (
        <Notice tone="waiting">
          <Text size="sm">{t.noLongerOpen}</Text>
        </Notice>
      )}
      {step && (
        <Part title={t.wasGiven}>
          <Given runId={runId} step={step} />
        </Part>
      )}
      <CodeField label={label} description={t.signalHint} value={data} onText={setData} />
    </ActionDialog>
  );
}

function Given({ runId, step }: { runId: string; step: Shapes["Step"] }) {
  return (
    <Loaded query={useQuery(attemptsQuery(runId, step))}>
      {(attempts) => <Value value={attempts.at(-1)?.input} />}
    </Loaded>
  );
}
