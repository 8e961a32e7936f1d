import { Anchor, Button, Drawer, Group, Stack, Tabs, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { Link } from "react-router";
import { api, bodyOf, type Shapes } from "@/api/client";
import { POLL_MS, useMay, versionQuery } from "@/api/queries";
import { type Run, type RunEvent, runQuery, streamedText, useLiveRun } from "@/api/runs";
import { useWords } from "@/text/words";
import { useAddress } from "@/ui/address";
import { Empty, Loaded } from "@/ui/Loaded";
import { Notice } from "@/ui/Page";
import { RetryRun } from "@/ui/RetryRun";
import { StateBadge, StateIcon, stepLook } from "@/ui/states";
import { Value } from "@/ui/Value";
import { ApprovalsOfRun } from "../approvals/OfRun";
import { Attempt, hasCalls, outcomeLook } from "./Attempt";
import { Conversation } from "./conversation/Conversation";
import { Diff } from "./Diff";
import { SignalDialog } from "./dialogs";
import { Part } from "./parts";
import { attemptsQuery } from "./queries";
import { childLabel } from "./RunTree";
import { useText } from "./text";

/** Without `events`, the step is a child run's, and the drawer follows that run itself. */
type Props = { runId: string; name: string; events?: RunEvent[] };
type StepProps = { run: Run; step: Shapes["Step"] };

export function StepDrawer({ page, runId, name, events }: Props & { page: Run }) {
  const [t, words, here, mayAnswer] = [useText(), useWords(), useAddress(), useMay("operator")];
  const run = useQuery(runQuery(runId));
  const step = run.data?.steps.find((each) => each.name === name);
  const [opener] = useState(document.activeElement as HTMLElement | null);
  const [isAnswering, setAnswering] = useState(false);
  const close = () => {
    here.set({ step: null, attempt: null });
    setTimeout(() => opener?.focus({ preventScroll: true }));
  };
  if (isAnswering) return <SignalDialog runId={runId} name={name} onClose={() => setAnswering(false)} />;
  return (
    <Drawer
      opened
      onClose={close}
      position="right"
      size={760}
      overlayProps={{ backgroundOpacity: 0.2 }}
      closeButtonProps={{ "aria-label": words.close }}
      title={
        <Group gap="sm" component="span">
          <Text span fw={600} size="lg" className="prose">
            {name}
          </Text>
          {step && <StateBadge look={stepLook(step)} />}
          {run.data?.parentId && (
            <Text span size="sm" c="dimmed">
              {t.inChild(childLabel(run.data))}
            </Text>
          )}
        </Group>
      }
    >
      <Loaded query={run}>
        {(loaded) =>
          step ? (
            <Stack>
              {step.waitingInWords && step.stage !== "APPROVAL_WAIT" && (
                <Notice
                  tone={stepLook(step).tone}
                  actions={
                    step.signal &&
                    mayAnswer && (
                      <Button size="xs" onClick={() => setAnswering(true)}>
                        {t.answer}
                      </Button>
                    )
                  }
                >
                  <Diff text={step.waitingInWords} />
                </Notice>
              )}
              <ApprovalsOfRun run={loaded} step={name} />
              {page.state === "error" && !page.parentId && stepLook(step).tone === "bad" && (
                <Group>
                  <RetryRun runId={page.id} label={t.retryRun} />
                </Group>
              )}
              <Children run={loaded} step={step} />
              {step.state === "running" &&
                (events ? <Streamed events={events} name={name} /> : <ChildStreamed runId={runId} name={name} />)}
              {step.held ? <Held run={loaded} step={step} /> : <Attempts run={loaded} step={step} />}
            </Stack>
          ) : (
            <Empty title={t.noSuchStep} />
          )
        }
      </Loaded>
    </Drawer>
  );
}

function Children({ run, step }: StepProps) {
  const [t, here] = [useText(), useAddress()];
  const drawn = useQuery(versionQuery(run.version)).data?.steps.find((each) => each.name === step.name);
  const childState = step.error && step.state !== "success" ? "error" : null;
  const to = `${here.with({ step: null, attempt: null, find: step.name, childState })}#record`;
  return (
    run.childCount > 0 &&
    (drawn?.loops || drawn?.child) && (
      <Anchor component={Link} to={to}>
        {t.seeChildren}
      </Anchor>
    )
  );
}

function Streamed({ events, name }: { events: RunEvent[]; name: string }) {
  const [t, text] = [useText(), streamedText(events, name)];
  return (
    text && (
      <Part title={t.streaming}>
        <Value value={text} />
      </Part>
    )
  );
}

function ChildStreamed({ runId, name }: Props) {
  return <Streamed events={useLiveRun(runId).events} name={name} />;
}

function Held({ run, step }: StepProps) {
  const next = useQuery({
    queryKey: ["run", run.id, "next"],
    queryFn: () => bodyOf(api.GET("/api/runs/{runId}/next", { params: { path: { runId: run.id } } })),
  });
  return (
    <Part title={useText().willGet}>
      <Loaded query={next}>{(held) => <Value value={held.find((each) => each.name === step.name)} />}</Loaded>
    </Part>
  );
}

function Attempts({ run, step }: StepProps) {
  const [t, here] = [useText(), useAddress()];
  const attempts = useQuery({ ...attemptsQuery(run.id, step), refetchInterval: step.state === "running" && POLL_MS });
  return (
    <Loaded
      query={attempts}
      empty={step.state === "success" ? <Reused run={run} step={step} /> : <Empty title={t.noAttempts} />}
    >
      {(all) => {
        const shown =
          all.find(({ number }) => String(number) === here.get("attempt")) ?? (all.at(-1) as Shapes["Attempt"]);
        return (
          <Tabs value={String(shown.number)} onChange={(attempt) => here.set({ attempt })}>
            <Tabs.List>
              {all.map(({ number, outcome }) => (
                <Tabs.Tab key={number} value={String(number)} leftSection={<StateIcon look={outcomeLook(outcome)} />}>
                  {t.attempt(number)}
                </Tabs.Tab>
              ))}
            </Tabs.List>
            <Tabs.Panel value={String(shown.number)} pt="md">
              <Attempt
                key={shown.number}
                attempt={shown}
                conversation={all.some(hasCalls) && <Conversation runId={run.id} step={step} />}
              />
            </Tabs.Panel>
          </Tabs>
        );
      }}
    </Loaded>
  );
}

/** A fork takes a finished step's output, and none of its attempts. */
function Reused({ run, step }: StepProps) {
  const [t, words] = [useText(), useWords()];
  return (
    <Part title={words.output}>
      <Text size="sm" c="dimmed">
        {t.noAttempts}
      </Text>
      <Loaded query={useQuery(runQuery(run.id, true))}>
        {({ steps }) => <Value value={steps.find(({ id }) => id === step.id)?.output} />}
      </Loaded>
    </Part>
  );
}
