import { Checkbox, Modal, MultiSelect, SegmentedControl, Select, Text, TextInput } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useNavigate } from "react-router";
import { api, bodyOf, keyed, OWN_KEY } from "@/api/client";
import { flowQuery } from "@/api/queries";
import { moment, shortId } from "@/text/format";
import { pick } from "@/text/language";
import { useWords } from "@/text/words";
import { ActionDialog, type Budget, BudgetFields, CodeField, readObject } from "@/ui/forms";
import { Loaded } from "@/ui/Loaded";
import { readFields, SchemaFields, type Typed } from "@/ui/SchemaFields";
import { RUN_STATES } from "@/ui/states";
import { Value } from "@/ui/Value";
import { useText } from "./text";

type Props = { flow: string; onClose: () => void };

export function AddDialog({ flow, takesInput, onClose }: Props & { takesInput: boolean }) {
  const [t, words, definition] = [useText(), useWords(), useQuery(flowQuery(flow))];
  const [[name, setName], [source, setSource]] = [useState(""), useState(takesInput ? "input" : "run")];
  const [[typed, setTyped], [fromRun, setFromRun]] = [useState<Typed>(new Map()), useState<string | null>(null)];
  const [[path, setPath], [output, setOutput]] = [useState<string[]>([]), useState("")];
  const act = async (key: string) => {
    const written = () => ({
      input: readFields(definition.data?.inputSchema, typed),
      expect: {
        path: path.length ? path : undefined,
        output: output.trim() ? readObject(t.expectOutput, output) : undefined,
      },
    });
    return api.POST("/api/cases", {
      body: { flow, name: name.trim(), ...(source === "run" ? { fromRun } : written()) },
      ...keyed(key),
    });
  };
  const sources = [
    { value: "input", label: t.fromInput },
    { value: "run", label: t.fromRun },
  ];
  return (
    <ActionDialog
      title={t.add}
      confirm={t.addIt}
      disabled={source === "run" ? !fromRun : !definition.data}
      act={act}
      onClose={onClose}
    >
      <TextInput
        label={words.name}
        required
        data-autofocus
        value={name}
        onChange={({ target }) => setName(target.value)}
      />
      {takesInput && <SegmentedControl aria-label={t.add} data={sources} value={source} onChange={setSource} />}
      {source === "run" ? (
        <EndedRun flow={flow} value={fromRun} onChange={setFromRun} />
      ) : (
        <Loaded query={definition}>
          {({ inputSchema, steps }) => (
            <>
              <SchemaFields schema={inputSchema} typed={typed} onChange={setTyped} />
              <MultiSelect
                label={t.expectPath}
                data={steps.map((step) => step.name)}
                searchable
                limit={100}
                value={path}
                onChange={setPath}
              />
              <CodeField label={t.expectOutput} description={t.expectHint} value={output} onText={setOutput} />
            </>
          )}
        </Loaded>
      )}
    </ActionDialog>
  );
}

function EndedRun({ flow, ...choice }: { flow: string; value: string | null; onChange: (id: string | null) => void }) {
  const t = useText();
  const runs = useQuery({
    queryKey: ["runs to keep", flow],
    queryFn: () => bodyOf(api.GET("/api/runs", { params: { query: { flow } } })),
  });
  return (
    <Loaded query={runs}>
      {(all) => (
        <Select
          label={t.endedRun}
          nothingFoundMessage={t.noRuns}
          searchable
          data={all
            .filter((run) => run.endedAt)
            .map((run) => ({
              value: run.id,
              label: [
                shortId(run.id),
                pick(RUN_STATES[run.state].label),
                moment(run.createdAt),
                !run.key?.startsWith(OWN_KEY) && run.key,
              ]
                .filter(Boolean)
                .join(" · "),
            }))}
          {...choice}
        />
      )}
    </Loaded>
  );
}

export function BatchDialog({ flow, cases, onClose }: Props & { cases: string[] }) {
  const [t, navigate] = [useText(), useNavigate()];
  const [how, setHow] = useState({ live: false, record: false, accept: false });
  const [budget, setBudget] = useState<Budget>({});
  const body = { flow, cases, ...how, ...(how.live ? budget : { record: false }) };
  const tick = (name: keyof typeof how, description?: string) => (
    <Checkbox
      label={t[name]}
      description={description}
      checked={how[name]}
      onChange={({ target }) => setHow({ ...how, [name]: target.checked })}
    />
  );
  return (
    <ActionDialog
      title={cases.length ? t.runChosen(cases.length) : t.runAll}
      confirm={t.runBatch}
      act={(key) => bodyOf(api.POST("/api/batches", { body, ...keyed(key) }))}
      onDone={({ id }) => navigate(`/batches/${id}`)}
      onClose={onClose}
    >
      {tick("accept")}
      {tick("live", t.liveHint)}
      {how.live && tick("record")}
      {how.live && <BudgetFields budget={budget} onChange={setBudget} />}
    </ActionDialog>
  );
}

export function RemoveDialog({ flow, name, onClose }: Props & { name: string }) {
  const t = useText();
  const act = () => api.DELETE("/api/cases/{name}", { params: { path: { name }, query: { flow } } });
  return (
    <ActionDialog title={t.removeTitle(name)} confirm={useWords().remove} danger act={act} onClose={onClose}>
      <Text>{t.removeWarning}</Text>
    </ActionDialog>
  );
}

export function CaseView({ flow, name, onClose }: Props & { name: string }) {
  const whole = useQuery({
    queryKey: ["case", flow, name],
    queryFn: () => bodyOf(api.GET("/api/cases/{name}", { params: { path: { name }, query: { flow } } })),
  });
  return (
    <Modal opened onClose={onClose} title={name} size="xl" closeButtonProps={{ "aria-label": useWords().close }}>
      <Loaded query={whole}>{(value) => <Value value={value} />}</Loaded>
    </Modal>
  );
}
