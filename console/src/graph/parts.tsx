import "@xyflow/react/dist/style.css";
import "./graph.css";

import { useComputedColorScheme } from "@mantine/core";
import {
  BaseEdge,
  type Edge,
  type EdgeProps,
  getBezierPath,
  Handle,
  MarkerType,
  type Node,
  type NodeProps,
  Position,
} from "@xyflow/react";
import {
  Box,
  Braces,
  Code,
  Database,
  Globe,
  Hand,
  type LucideIcon,
  Repeat,
  Search,
  Sparkles,
  Split,
  Timer,
  Undo2,
  UserCheck,
  Workflow,
} from "lucide-react";
import { memo } from "react";
import { pick, translated } from "@/text/language";
import { type Look, StateIcon } from "@/ui/states";
import { edgeId, type Layout, NODE_HEIGHT, NODE_WIDTH, type Point } from "./layout";

export type Drawn = {
  name: string;
  after: string[];
  catch: string[];
  use: string | null;
  child?: string | null;
  when?: string | null;
  loops?: boolean;
  hasUndo?: boolean;
};
/** How a step is doing. `note` replaces the line under its name. */
export type Mark = { look: Look; note?: string | null };
export type StepNode = Node<{ step: Drawn; look?: Look; note?: string | null }, "step">;
type BentEdge = Edge<{ bends: Point[] }>;

const KIND_ICONS = new Map<string | null, LucideIcon>(
  Object.entries({
    llm: Sparkles,
    http: Globe,
    sql: Database,
    script: Code,
    wait: Hand,
    approval: UserCheck,
    sleep: Timer,
    flow: Workflow,
    value: Braces,
    search: Search,
  }),
);

export const kindIcon = (kind: string | null) => KIND_ICONS.get(kind) ?? Box;

const useText = translated({
  loops: ["A loop", "循环"],
  hasUndo: ["Has an undo", "可撤销"],
  onFailure: ["on failure", "失败时"],
  zoomIn: ["Zoom in", "放大"],
  zoomOut: ["Zoom out", "缩小"],
  fit: ["Show the whole graph", "显示全图"],
  controls: ["Graph controls", "图形控件"],
});

const StepBox = memo(({ data: { step, look, note }, isConnectable }: NodeProps<StepNode>) => {
  const t = useText();
  const Kind = kindIcon(step.child ? "flow" : step.use);
  const under = note || (look ? pick(look.label) : (step.child ?? step.use ?? "Python"));
  return (
    <div className="step-box" data-tone={look?.tone} title={`${step.name}\n${under}`}>
      <Handle type="target" position={Position.Left} isConnectable={isConnectable} />
      <span className="step-kind">
        <Kind />
      </span>
      <div className="clipped" style={{ flex: 1 }}>
        <b className="clipped">{step.name}</b>
        <small className="clipped faint">{under}</small>
      </div>
      {look && <StateIcon look={look} />}
      <span className="step-flags">
        {step.when && (
          <span title={`when: ${step.when}`}>
            <Split />
          </span>
        )}
        {step.loops && (
          <span title={t.loops}>
            <Repeat />
          </span>
        )}
        {step.hasUndo && (
          <span title={t.hasUndo}>
            <Undo2 />
          </span>
        )}
      </span>
      <Handle type="source" position={Position.Right} isConnectable={isConnectable} />
    </div>
  );
});

function Link({ sourceX, sourceY, targetX, targetY, data, markerEnd, label }: EdgeProps<BentEdge>) {
  const t = useText();
  const sides = { sourcePosition: Position.Right, targetPosition: Position.Left };
  const stops = [{ x: sourceX, y: sourceY }];
  for (const { x, y } of data?.bends ?? []) stops.push({ x: x - NODE_WIDTH / 2, y }, { x: x + NODE_WIDTH / 2, y });
  stops.push({ x: targetX, y: targetY });
  const curves = stops.flatMap((to, at) => {
    const from = stops[at - 1];
    return from ? [getBezierPath({ sourceX: from.x, sourceY: from.y, targetX: to.x, targetY: to.y, ...sides })] : [];
  });
  const [, labelX, labelY] = curves[curves.length >> 1] ?? [];
  const path = curves.map(([curve]) => curve).join(" ");
  return <BaseEdge path={path} markerEnd={markerEnd} label={label && t.onFailure} labelX={labelX} labelY={labelY} />;
}

export function nodeOf(step: Drawn, layout: Layout, mark?: Mark): StepNode {
  const [width, height] = [NODE_WIDTH, NODE_HEIGHT];
  return {
    id: step.name,
    type: "step",
    position: layout.places.get(step.name) ?? { x: 0, y: 0 },
    data: { step, ...mark },
    ariaLabel: mark ? `${step.name}: ${pick(mark.look.label)}` : step.name,
    // With its size and handles given, a step that is out of sight need never be rendered.
    width,
    height,
    measured: { width, height },
    handles: [
      { type: "target", position: Position.Left, x: -4, y: height / 2 - 4, width: 8, height: 8 },
      { type: "source", position: Position.Right, x: width - 4, y: height / 2 - 4, width: 8, height: 8 },
    ],
  };
}

export function edgesOf(steps: Drawn[], layout: Layout): Edge[] {
  return steps.flatMap((step) =>
    [...new Set(step.after)]
      .filter((name) => layout.places.has(name))
      .map((source) => ({
        id: edgeId(source, step.name),
        source,
        target: step.name,
        ariaLabel: `${source} → ${step.name}`,
        data: { bends: layout.bends.get(edgeId(source, step.name)) ?? [] },
        markerEnd: { type: MarkerType.ArrowClosed, color: "#98a1b3" },
        ...(step.catch.includes(source) && { className: "on-failure", label: "catch" }),
      })),
  );
}

export const FIT = { maxZoom: 1, padding: "20px" } as const;

const [nodeTypes, edgeTypes] = [{ step: StepBox }, { default: Link }];

/** What the graph and the editor's canvas share. */
export function useCanvas() {
  const t = useText();
  return {
    nodeTypes,
    edgeTypes,
    colorMode: useComputedColorScheme(),
    minZoom: 0.25,
    maxZoom: 1.5,
    onlyRenderVisibleElements: true,
    ariaLabelConfig: {
      "controls.ariaLabel": t.controls,
      "controls.zoomIn.ariaLabel": t.zoomIn,
      "controls.zoomOut.ariaLabel": t.zoomOut,
      "controls.fitView.ariaLabel": t.fit,
    },
  };
}
