import { Background, Panel, Position, ReactFlow, useReactFlow, type Viewport } from "@xyflow/react";
import { Maximize, Minus, Plus } from "lucide-react";
import { useLayoutEffect, useMemo, useRef } from "react";
import type { Id } from "../data/contract";
import type { View } from "../view";
import { ArrowView, Legend, type ArrowEdge } from "./arrows";
import { CardView, type CardNode } from "./cards";
import type { Box, Drawing } from "./layout";
import type { Scene } from "./scene";

const NODE_TYPES = { card: CardView };
const EDGE_TYPES = { arrow: ArrowView };
// Arrows bring their own paths, but React Flow draws none that lacks a handle at each end.
const HANDLES = [
  { type: "source" as const, position: Position.Right, x: 0, y: 0 },
  { type: "target" as const, position: Position.Left, x: 0, y: 0 },
];
const ZOOM = { least: 0.05, legible: 0.62, natural: 1.1, most: 2 };
const MARGIN = 44;

/** Shows all of the drawing, or where that would take a zoom below `least`, the part around `centre`. */
function framed(drawing: Drawing, frame: HTMLElement, least: number, centre?: Box): Viewport {
  const { clientWidth: width, clientHeight: height } = frame;
  const fit = Math.min((width - 2 * MARGIN) / drawing.width, (height - 2 * MARGIN) / drawing.height);
  const zoom = Math.min(Math.max(fit, least), ZOOM.natural);
  const offset = (room: number, length: number, wanted: number) =>
    length * zoom <= room - 2 * MARGIN + 1
      ? (room - length * zoom) / 2
      : Math.min(MARGIN, Math.max(room / 2 - wanted * zoom, room - MARGIN - length * zoom));
  return {
    zoom,
    x: offset(width, drawing.width, centre ? centre.x + centre.width / 2 : 0),
    y: offset(height, drawing.height, centre ? centre.y + centre.port : drawing.height / 2),
  };
}

export function Canvas({ scene, view }: { scene: Scene; view: View }) {
  const { drawing } = scene;
  const flow = useReactFlow();
  const frame = useRef<HTMLDivElement>(null);
  const before = useRef<Scene>(null);
  const touched = useRef<Id>(null);
  const chosen = view.selected ?? scene.focus;

  const nodes = useMemo(
    () =>
      [...drawing.boxes].map(([id, box]): CardNode => ({
        id,
        type: "card",
        position: { x: box.x, y: box.y },
        width: box.width,
        height: box.height,
        measured: { width: box.width, height: box.height },
        handles: HANDLES,
        data: { box, chosen: id === chosen, column: id === chosen ? view.column : null, open: view.open.includes(id) },
      })),
    [drawing, chosen, view.column, view.open],
  );
  const edges = useMemo(
    () =>
      drawing.routes.map((route, index): ArrowEdge => {
        const [[source], [target]] = [route.arrow.source, route.arrow.target];
        const near = route.arrow.style === "plain" && (source === chosen || target === chosen);
        return { id: String(index), type: "arrow", source, target, data: { route, near } };
      }),
    [drawing, chosen],
  );

  useLayoutEffect(() => {
    const last = before.current;
    before.current = scene;
    if (!frame.current || last === scene) return;
    const id = touched.current ?? chosen ?? "";
    const [was, is] = [last?.drawing.boxes.get(id), drawing.boxes.get(id)];
    if (last?.subject !== scene.subject) {
      void flow.setViewport(framed(drawing, frame.current, ZOOM.legible, drawing.boxes.get(chosen ?? "")));
    } else if (was && is) {
      // The card that was clicked stays under the pointer while the others move.
      const { x, y, zoom } = flow.getViewport();
      void flow.setViewport({ zoom, x: x + (was.x - is.x) * zoom, y: y + (was.y - is.y) * zoom });
    }
  }, [scene, drawing, flow, chosen]);

  const fit = () => frame.current && flow.setViewport(framed(drawing, frame.current, ZOOM.least), { duration: 200 });
  return (
    <div className="canvas" ref={frame} role="region" aria-label="Lineage graph">
      <ReactFlow
        nodes={nodes}
        edges={edges}
        nodeTypes={NODE_TYPES}
        edgeTypes={EDGE_TYPES}
        minZoom={ZOOM.least}
        maxZoom={ZOOM.most}
        nodesDraggable={false}
        nodesConnectable={false}
        nodesFocusable={false}
        edgesFocusable={false}
        elementsSelectable={false}
        zoomOnDoubleClick={false}
        deleteKeyCode={null}
        panActivationKeyCode={null}
        paneDragThreshold={4}
        onNodeClick={(_, node) => (touched.current = node.id)}
      >
        <Background gap={20} />
        <Panel position="bottom-left" className="controls">
          <div className="group">
            <button aria-label="Zoom in" title="Zoom in" onClick={() => void flow.zoomIn({ duration: 150 })}>
              <Plus size={15} />
            </button>
            <button aria-label="Zoom out" title="Zoom out" onClick={() => void flow.zoomOut({ duration: 150 })}>
              <Minus size={15} />
            </button>
            <button aria-label="Fit the graph" title="Fit the graph" onClick={() => void fit()}>
              <Maximize size={14} />
            </button>
          </div>
          {scene.trace && <Legend directOnly={view.directOnly} />}
        </Panel>
      </ReactFlow>
    </div>
  );
}
