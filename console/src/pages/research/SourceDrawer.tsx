import { Button, Drawer, Stack, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { ArrowLeft } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import type { Shapes } from "@/api/client";
import { translated } from "@/text/language";
import { useWords } from "@/text/words";
import { useAddress } from "@/ui/address";
import { Loaded } from "@/ui/Loaded";
import { NO_CITATION, usePlace } from "./citations";
import { Lineage, NO_FIGURE } from "./Lineage";
import { type Citation, type Company, passageQuery, type ViewProps } from "./queries";

const useText = translated({
  back: ["Back to the figure", "返回数据来源"],
  row: ["The figure, as it stands in the file", "该数据在文件中的原文"],
  page: ["The page, with the row marked", "原文页面，所引行已标出"],
  passage: ["The cited words, with the text around them", "被引用的文字及其上下文"],
});

/** A figure's lineage, or a cited passage, whichever the address names. A passage opens over a lineage. */
export function SourceDrawer(props: ViewProps) {
  const here = useAddress();
  return (here.get("document") || here.get("metric") || here.get("line")) && <Opened {...props} />;
}

function Opened({ company, glossary }: ViewProps) {
  const [t, words, here, place] = [useText(), useWords(), useAddress(), usePlace()];
  const [opener] = useState(document.activeElement as HTMLElement | null);
  const [file, metric, line] = [here.get("document"), here.get("metric"), here.get("line")];
  const page = Number(here.get("page")) || null;
  const cited = file && { document: file, quote: here.get("quote") ?? "", page, locator: here.get("locator") ?? "" };
  const figure = metric ? (glossary.metrics[metric]?.label ?? metric) : line && (glossary.lines[line]?.label ?? line);
  const close = () => {
    here.set({ ...NO_CITATION, ...NO_FIGURE });
    setTimeout(() => opener?.focus({ preventScroll: true }));
  };
  const body = useRef<HTMLDivElement>(null);
  // The link that was followed is gone, and a keyboard would be left outside the drawer.
  useEffect(() => body.current?.focus({ preventScroll: true }), [file]);
  return (
    <Drawer
      opened
      onClose={close}
      position="right"
      size={760}
      overlayProps={{ backgroundOpacity: 0.2 }}
      closeButtonProps={{ "aria-label": words.close }}
      title={
        <Text span fw={600} size="lg" className="prose">
          {cited ? place(cited) : figure}
        </Text>
      }
    >
      <Stack ref={body} tabIndex={-1} style={{ outline: "none" }}>
        {cited && figure && (
          <Button
            variant="default"
            size="xs"
            mr="auto"
            leftSection={<ArrowLeft />}
            onClick={() => here.set(NO_CITATION)}
          >
            {t.back}
          </Button>
        )}
        {cited ? (
          <Passage company={company} cited={cited} version={Number(here.get("in")) || undefined} />
        ) : (
          <Lineage company={company} glossary={glossary} />
        )}
      </Stack>
    </Drawer>
  );
}

function Passage({ company, cited, version }: { company: Company; cited: Citation; version?: number }) {
  return (
    <Loaded query={useQuery(passageQuery(company, cited, version))}>
      {(found) => (found.picture ? <Page picture={found.picture} quote={found.quote} /> : <Marked {...found} />)}
    </Loaded>
  );
}

function Page({ picture: { image, width, height, mark }, quote }: { picture: Shapes["CitedPage"]; quote: string }) {
  const t = useText();
  const [left = 0, top = 0, right = 0, bottom = 0] = mark.map((share) => share * 100);
  const box = { left: `${left}%`, top: `${top}%`, width: `${right - left}%`, height: `${bottom - top}%` };
  return (
    <>
      <div className="passage prose mono">{quote.split("\t").filter(Boolean).join("   ")}</div>
      <div className="printed-page">
        <img alt={t.page} src={`data:image/png;base64,${image}`} width={width} height={height} />
        <mark ref={showMark} style={box} />
      </div>
    </>
  );
}

const showMark = (mark: HTMLElement | null) => mark?.scrollIntoView({ block: "nearest" });

function Marked({ text, start, end, section, heading, locator }: Shapes["CitedPassage"]) {
  const t = useText();
  // The server counts code points, and a string here counts some as two.
  const points = [...text];
  const part = (from: number, to?: number) => points.slice(from, to).join("");
  const isAlone = start === 0 && end === points.length && !heading;
  return (
    <>
      <Text size="sm" className="prose">
        {[...new Set([section, heading, locator])].filter(Boolean).join(" › ")}
      </Text>
      <Text size="xs" c="dimmed" mb={-8}>
        {isAlone ? t.row : t.passage}
      </Text>
      <div className={`passage prose ${isAlone ? "mono" : ""}`}>
        {part(0, start)}
        <mark ref={showMark}>{part(start, end)}</mark>
        {part(end)}
      </div>
    </>
  );
}
