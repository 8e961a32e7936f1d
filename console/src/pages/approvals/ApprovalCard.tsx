import "./approvals.css";

import { Anchor, Button, Group, Stack, Text, TextInput } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Check, EyeOff, X } from "lucide-react";
import { type ReactNode, useMemo, useState } from "react";
import { Link } from "react-router";
import { api, bodyOf, keyed } from "@/api/client";
import { asText, isRecord } from "@/api/json";
import { queries, useAction, useMay } from "@/api/queries";
import { ownPage } from "@/shell/sections";
import { count, shortId } from "@/text/format";
import { pick } from "@/text/language";
import { useWords } from "@/text/words";
import { address, runAddress } from "@/ui/address";
import { LaidOut, Visible } from "@/ui/LaidOut";
import { Notice } from "@/ui/Page";
import { APPROVAL_STATES, StateBadge } from "@/ui/states";
import { When } from "@/ui/time";
import { saveFile } from "@/ui/Value";
import { type Approval, approvalQuery, ofApproval } from "./queries";
import { useText } from "./text";

// In characters. A page of requests must stay quick, and a browser stalls on one of many megabytes.
const [SHOWN_AT_ONCE, PREVIEW, MOST_ON_SCREEN] = [20_000, 1_000, 500_000];
const MOST_IN_A_REASON = 4_000;

/**
 * A card keeps its place once it has been shown, and new ones go last. Otherwise another request could slide under the
 * pointer just before a click, and be approved unread.
 */
export function SteadyCards({ approvals, empty }: { approvals: Approval[]; empty?: ReactNode }) {
  const [shown] = useState(() => new Map<string, Approval>());
  for (const each of approvals) shown.set(each.id, each);
  const listed = new Set(approvals.map(({ id }) => id));
  if (!shown.size) return empty;
  return [...shown.values()].map((each) => <Kept key={each.id} last={each} isListed={listed.has(each.id)} />);
}

function Kept({ last, isListed }: { last: Approval; isListed: boolean }) {
  const own = useQuery({ ...approvalQuery(last.id), enabled: !isListed }).data;
  return <ApprovalCard approval={own && (!isListed || own.state !== "open") ? own : last} />;
}

export function ApprovalCard({ approval }: { approval: Approval }) {
  const [t, words] = [useText(), useWords()];
  const { id, runId, rootId, flow, step, state, request, deadline, withheld } = approval;
  const text = useMemo(() => asText(request), [request]);
  const [wasOpened, setOpened] = useState(false);
  const [isLong, isHuge] = [text.length > SHOWN_AT_ONCE, text.length > MOST_ON_SCREEN];
  const own = ownPage({ id: runId, flow });
  const open = () => {
    if (isHuge) saveFile(`request-${id}.json`, JSON.stringify(request, null, 2));
    setOpened(true);
  };
  return (
    <section className="panel approval" aria-label={t.named(step)}>
      <div className="panel-head">
        <Group gap="sm" miw={0}>
          <Anchor component={Link} to={address("/approvals", { id })} fw={600} c="inherit" className="prose">
            {flow} · {step}
          </Anchor>
          <StateBadge look={APPROVAL_STATES[state]} />
        </Group>
        <Group gap="md" fz="sm" className="faint" style={{ rowGap: 0 }}>
          <span>
            {t.asked} <When at={approval.askedAt} />
          </span>
          {deadline && state === "open" && (
            <span>
              {t.expires} <When at={deadline} />
            </span>
          )}
          <Anchor component={Link} to={runAddress(rootId, step, runId)} size="sm">
            {words.run} <span className="mono">{shortId(runId)}</span>
          </Anchor>
          {own && (
            <Anchor component={Link} to={own.to} size="sm">
              {pick(own.label)}
            </Anchor>
          )}
        </Group>
      </div>
      <Stack p="md" gap="sm">
        {withheld ? (
          <Notice tone="waiting" icon={EyeOff}>
            {t.withheld}
          </Notice>
        ) : isHuge || (isLong && !wasOpened) ? (
          <>
            <div className="mono">
              <Visible text={`${text.slice(0, PREVIEW)}…`} />
            </div>
            <Notice
              tone="waiting"
              actions={
                <Button variant="default" size="xs" onClick={open}>
                  {isHuge ? t.saveWhole : t.showWhole}
                </Button>
              }
            >
              {t.isLong(count(text.length))}
            </Notice>
          </>
        ) : (
          <Request request={request} />
        )}
      </Stack>
      <div className="approval-foot">
        {state === "open" ? (
          <Answering id={id} wasSeen={!withheld && (!isLong || wasOpened)} />
        ) : (
          <Outcome approval={approval} />
        )}
      </div>
    </section>
  );
}

function Request({ request }: { request: unknown }) {
  const t = useText();
  // With any other key, it is laid out like every request, so that nothing is left out.
  const isCall = isRecord(request) && Object.keys(request).length === 2 && isRecord(request.arguments);
  if (!isCall || typeof request.tool !== "string") return <LaidOut value={request} />;
  return (
    <>
      <Text component="div">
        {t.callTool}{" "}
        <b className="tool-name">
          <Visible text={request.tool} />
        </b>
      </Text>
      {Object.keys(request.arguments as object).length ? (
        <LaidOut value={request.arguments} />
      ) : (
        <Text c="dimmed">{t.noArguments}</Text>
      )}
    </>
  );
}

function Answering({ id, wasSeen }: { id: string; wasSeen: boolean }) {
  const [t, mayAnswer] = [useText(), useMay("operator")];
  const [reason, setReason] = useState("");
  const answer = useAction(
    ({ verb, reason }: { verb: "approve" | "reject"; reason: string }, key) =>
      bodyOf(api.POST(`/api/approvals/{approvalId}/${verb}`, { ...ofApproval(id), ...keyed(key), body: { reason } })),
    { onDone: (closed) => queries.setQueryData(approvalQuery(id).queryKey, closed) },
  );
  if (!mayAnswer) return <Text c="dimmed">{t.needsOperator}</Text>;
  return (
    <>
      <TextInput
        aria-label={t.reason}
        placeholder={t.reason}
        maxLength={MOST_IN_A_REASON}
        value={reason}
        onChange={(event) => setReason(event.target.value)}
        flex="1 1 200px"
      />
      <Button
        variant="default"
        leftSection={<X />}
        disabled={answer.isPending}
        onClick={() => answer.mutate({ verb: "reject", reason })}
      >
        {t.reject}
      </Button>
      <Button
        leftSection={<Check />}
        disabled={answer.isPending || !wasSeen}
        onClick={() => answer.mutate({ verb: "approve", reason })}
      >
        {t.approve}
      </Button>
    </>
  );
}

/** How an approval that is no longer open has ended. */
export function Outcome({ approval: { state, decision, closedAt } }: { approval: Approval }) {
  const t = useText();
  const unanswered = { expired: t.nobodyAnswered, withdrawn: t.noLongerAsked }[state as string];
  return (
    <Text component="div" size="sm" role="status" className="prose">
      {unanswered ?? `${pick(APPROVAL_STATES[state].label)} ${decision?.by ? t.by(decision.by) : ""}`}{" "}
      <span className="faint">
        · <When at={closedAt} />
      </span>
      {!unanswered && decision?.reason && (
        <>
          {" · "}
          <Visible text={decision.reason} />
        </>
      )}
      {decision?.data != null && <LaidOut value={decision.data} />}
    </Text>
  );
}
