import { Button, Stack, Title } from "@mantine/core";
import { type ReactNode, useState } from "react";
import { useWords } from "@/text/words";

const ENTRIES_AT_ONCE = 50;

export function Part({ title, children }: { title: string; children: ReactNode }) {
  return (
    <Stack component="section" aria-label={title} gap={6} miw={0}>
      <Title order={3}>{title}</Title>
      {children}
    </Stack>
  );
}

/** Its content is rendered only once it is opened. */
export function Folded({
  summary,
  startsOpen = false,
  children,
}: {
  summary: ReactNode;
  startsOpen?: boolean;
  children: ReactNode;
}) {
  const [isOpen, setOpen] = useState(startsOpen);
  return (
    <details className="folded" open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{summary}</summary>
      {isOpen && (
        <Stack gap={6} pt={6}>
          {children}
        </Stack>
      )}
    </details>
  );
}

export function Entries({ children }: { children: ReactNode[] }) {
  const [most, setMost] = useState(ENTRIES_AT_ONCE);
  const words = useWords();
  return (
    <>
      {children.slice(0, most)}
      {children.length > most && (
        <Button variant="default" size="xs" onClick={() => setMost(most * 4)}>
          {words.more}
        </Button>
      )}
    </>
  );
}
