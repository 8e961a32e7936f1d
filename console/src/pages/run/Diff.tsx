import { Visible } from "@/ui/LaidOut";

const TONES: Record<string, string> = { "+": "good", "-": "bad" };

/** A message from the server that ends in a diff. The signs stay, so that colour is not the only mark. */
export function Diff({ text }: { text: string }) {
  const lines = text.split("\n");
  const found = lines.findIndex((line) => /^[-+@]/.test(line));
  const start = found < 0 ? lines.length : found;
  return (
    <div lang="en">
      <div className="prose diff-lead">{lines.slice(0, start).join("\n")}</div>
      {found >= 0 && (
        <div className="diff mono">
          {lines.slice(start).map((line, at) => (
            <div key={at} data-tone={TONES[line[0] ?? ""]}>
              <Visible text={line || " "} />
            </div>
          ))}
        </div>
      )}
    </div>
  );
}
