import type { LucideIcon } from "lucide-react";
import type { ComponentType } from "react";
import type { Shapes } from "@/api/client";
import type { Pair } from "@/text/language";

/** What `pages/NAME/section.ts` exports. Nothing else needs to know of the folder. */
export type Section = {
  /** By path, as React Router writes them. Each is loaded when first shown. */
  routes: Record<string, () => Promise<{ default: ComponentType }>>;
  /** Its place in the navigation. An `order` of 100 or more goes under "Applications". `Count` follows its label. */
  entry?: { to: string; label: Pair; icon: LucideIcon; order: number; role?: Shapes["Role"]; Count?: ComponentType };
  /** A page that tells a run of this flow in its own terms, and takes the signals that it waits for. */
  ofRuns?: { flow: string; label: Pair; to: (runId: string) => string };
  /** Shown above every page. */
  Banner?: ComponentType;
};

export const sections = Object.values(
  import.meta.glob<Section>("../pages/*/section.ts", { eager: true, import: "default" }),
);

export function ownPage({ id, flow }: { id: string; flow: string }) {
  const page = sections.find(({ ofRuns }) => ofRuns?.flow === flow)?.ofRuns;
  return page && { label: page.label, to: page.to(id) };
}
