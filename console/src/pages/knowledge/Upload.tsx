import { Autocomplete, FileInput, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { api, bodyOf, keyed } from "@/api/client";
import { queries } from "@/api/queries";
import { runQuery } from "@/api/runs";
import { ActionDialog } from "@/ui/forms";
import { Notice } from "@/ui/Page";
import { StepProgress } from "@/ui/StepProgress";
import { useText } from "./text";

export type Sent = { name: string; runId: string };
type Props = {
  topics: string[];
  first: string;
  onSent: (sent: Sent) => void;
  onDone: (topic: string) => void;
  onClose: () => void;
};

export function UploadDialog({ topics, first, onSent, onDone, onClose }: Props) {
  const t = useText();
  const [[topic, setTopic], [files, setFiles]] = [useState(first), useState<File[]>([])];
  // A file keeps its number, and so its key, while the list changes around it.
  const [numbers] = useState(() => new Map<File, number>());
  const act = async (key: string) => {
    for (const file of files) {
      if (!numbers.has(file)) numbers.set(file, numbers.size);
      const { runId = "" } = await bodyOf(
        api.POST("/api/knowledge/documents", {
          params: { query: { topic: topic.trim(), name: file.name } },
          headers: { ...keyed(`${key}/${numbers.get(file)}`).headers, "Content-Type": "application/octet-stream" },
          // OpenAPI calls bytes a string.
          body: "",
          bodySerializer: () => file,
        }),
      );
      onSent({ name: file.name, runId });
      // If a later file is refused, trying again does not send this one twice.
      setFiles((left) => left.filter((each) => each !== file));
    }
    return topic.trim();
  };
  return (
    <ActionDialog title={t.add} confirm={t.upload} disabled={!files.length} act={act} onDone={onDone} onClose={onClose}>
      <Autocomplete
        label={t.topic}
        description={t.topicHint}
        required
        data={topics}
        value={topic}
        onChange={setTopic}
      />
      <FileInput label={t.files} description={t.replaces} required multiple value={files} onChange={setFiles} />
    </ActionDialog>
  );
}

/** Polled, since many files at once would take more streams than a browser allows. */
export function UploadProgress({ name, runId }: Sent) {
  const run = useQuery(runQuery(runId)).data;
  const done = run?.stepsSucceeded;
  useEffect(() => {
    if (done) void queries.invalidateQueries({ queryKey: ["knowledge"] });
  }, [done]);
  if (run?.state === "finished") return <Outcome name={name} runId={runId} />;
  return (
    <Notice tone={run?.endedAt ? "bad" : "busy"}>
      <Text fw={600} mb={6}>
        {name}
      </Text>
      {run?.error && (
        <Text size="sm" mb="sm" role="alert">
          {run.error.message}
        </Text>
      )}
      {run && <StepProgress run={run} />}
    </Notice>
  );
}

type Read = Record<"added" | "replaced" | "unchanged", string[]> & {
  reread?: string[];
  date: string | null;
  metadata: Record<string, string>;
  pages: number | null;
  scannedPages: { pages: number[] }[];
  recognisedPages?: unknown[];
};

function Outcome({ name, runId }: Sent) {
  const t = useText();
  const read = useQuery(runQuery(runId, true)).data?.output?.refresh as Read | undefined;
  if (!read) return null;
  const [scanned] = read.scannedPages;
  const said = [
    read.added.length ? t.added : read.replaced.length ? t.replaced : read.reread?.length ? t.reread : t.unchanged,
    read.recognisedPages?.length && t.recognised,
    read.pages && t.pageCount(read.pages),
    read.date && `${t.date} ${read.date}`,
    ...Object.entries(read.metadata).map((pair) => pair.join("=")),
  ];
  return (
    <Notice tone={scanned ? "waiting" : "good"} role="status">
      <Text size="sm" className="prose">
        <b>{name}</b> {said.filter(Boolean).join(" · ")}
      </Text>
      {scanned && <Text size="sm">{t.scanned(scanned.pages.join(", "))}</Text>}
    </Notice>
  );
}
