import { Fragment, type ReactNode, useEffect, useRef } from "react";

import { Link } from "../../components/controls";
import { moveBetweenRows } from "../../components/rowKeys";
import { shortName } from "../../flame/labels";
import { formatNumber, formatShare, formatWeight } from "../../format/quantity";
import { navigate } from "../../view/navigation";
import { type Annotation, fileName, type Instruction, keyOf, type Marks } from "./marks";

interface Props {
  annotation: Annotation;
  marks: Marks;
}

export function SourceListing({ annotation, marks }: Props) {
  const { lines } = annotation;
  const hasInlined = lines.some((line) => line.inlined_weight > 0);
  const hasTotals = annotation.with_callees != null;
  const columns = hasInlined || hasTotals ? 4 : 3;
  return (
    <Listing name="Source" shows={marks.line} annotation={annotation}>
      <thead>
        <tr>
          <th className="number">Self</th>
          {hasTotals && <th className="number">Total</th>}
          {hasInlined && <th className="number">Inlined</th>}
          <th className="number">Line</th>
          <th className="text">Source</th>
        </tr>
      </thead>
      <tbody onKeyDown={moveBetweenRows}>
        {lines.map((line, index) => {
          const [key, last] = [keyOf(line), lines[index - 1]];
          const number = line.line === 0 ? "none" : line.line;
          return (
            <Fragment key={key}>
              {last?.file !== line.file ? (
                <Divider columns={columns} text={line.file || "No source file"} />
              ) : (
                line.text != null && last.line + 1 !== line.line && <Divider columns={columns} text="⋯" />
              )}
              <tr data-key={key} className={marks.marked.has(key) ? "current" : ""}>
                <WeightCell annotation={annotation} {...line} />
                {hasTotals && (
                  <WeightCell
                    annotation={annotation}
                    weight={line.total_weight ?? 0}
                    samples={line.total_samples ?? 0}
                  />
                )}
                {hasInlined && <WeightCell annotation={annotation} weight={line.inlined_weight} />}
                <td className="number muted">
                  {line.has_code ? (
                    <Link className="row-link" to={{ at: key }} tabIndex={key === marks.line ? 0 : -1}>
                      {number}
                    </Link>
                  ) : (
                    number
                  )}
                </td>
                <td className={line.has_code ? "text" : "text muted"}>{line.text}</td>
              </tr>
            </Fragment>
          );
        })}
      </tbody>
    </Listing>
  );
}

export function InstructionListing({ annotation, marks }: Props) {
  const { instructions } = annotation;
  const indexes = new Map(instructions.map(({ address }, index) => [address, index]));
  return (
    <Listing name="Instructions" shows={marks.address} annotation={annotation}>
      <thead>
        <tr>
          <th className="number">Self</th>
          <th className="number">Address</th>
          <th>Instruction</th>
          <th className="text">From</th>
        </tr>
      </thead>
      <tbody onKeyDown={moveBetweenRows}>
        {instructions.map((instruction, index) => {
          const { address, text, target, target_function } = instruction;
          const targetIndex = indexes.get(target ?? "");
          const tabIndex = address === marks.address ? 0 : -1;
          const origin = originOf(instruction);
          return (
            <Fragment key={address}>
              {instruction.follows_gap && <Divider columns={4} text="⋯" />}
              <tr data-key={address} className={marks.marked.has(address) ? "current" : ""}>
                <WeightCell annotation={annotation} {...instruction} />
                <td className="number">
                  <Link
                    className={`row-link ${instruction.is_jump_target ? "" : "muted"}`}
                    to={{ at: address }}
                    tabIndex={tabIndex}
                  >
                    {instruction.is_jump_target && <span title="A jump leads here">▸ </span>}
                    {address}
                  </Link>
                </td>
                <td>
                  {text}
                  {target_function != null && <span className="muted"> {shortName(target_function)}</span>}
                  {target != null && targetIndex !== undefined && (
                    <button
                      type="button"
                      className="jump"
                      aria-label={`Follow the jump to ${target}`}
                      tabIndex={tabIndex}
                      onClick={() => navigate({ at: target })}
                    >
                      {targetIndex > index ? "↓" : "↑"}
                    </button>
                  )}
                </td>
                <td className="text muted">{origin !== originOf(instructions[index - 1]) && origin}</td>
              </tr>
            </Fragment>
          );
        })}
      </tbody>
    </Listing>
  );
}

/** Innermost first, since a narrow pane cuts off the end: `tax.h:7 sales_tax ‹ cart.c:40`. */
function originOf(instruction: Instruction | undefined): string {
  const steps = instruction?.places.map(
    (place, depth) => `${fileName(place.file)}:${place.line}${depth > 0 ? ` ${shortName(place.function)}` : ""}`,
  );
  return steps?.reverse().join(" ‹ ") ?? "";
}

interface ListingProps {
  name: string;
  /** The key of the row to bring into view. */
  shows: string | undefined;
  annotation: Annotation;
  children: ReactNode;
}

function Listing({ name, shows, annotation, children }: ListingProps) {
  const scroller = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const box = scroller.current;
    const row = box?.querySelector<HTMLElement>(`[data-key="${CSS.escape(shows ?? "")}"]`);
    if (!box || !row) return;
    const top = row.offsetTop - box.scrollTop;
    const isHidden = top < 2 * row.offsetHeight || top > box.clientHeight - row.offsetHeight;
    if (isHidden) box.scrollTop = row.offsetTop - box.clientHeight / 2;
  }, [shows, annotation.function, annotation.build_id]);
  return (
    <div ref={scroller} className="pane scrolling">
      <table className="table dense code" aria-label={name}>
        {children}
      </table>
    </div>
  );
}

function Divider({ columns, text }: { columns: number; text: string }) {
  return (
    <tr className="divider">
      <td colSpan={columns}>{text}</td>
    </tr>
  );
}

function WeightCell({ annotation, weight, samples }: { annotation: Annotation; weight: number; samples?: number }) {
  if (weight === 0) return <td />;
  const whole = (annotation.with_callees ?? annotation.annotated).weight;
  return (
    <td
      className="number heat"
      style={{ backgroundColor: `color-mix(in srgb, var(--brand) ${55 * Math.sqrt(weight / whole)}%, transparent)` }}
      title={formatWeight(weight, annotation) + (samples ? ` in ${formatNumber(samples)} samples` : "")}
    >
      {formatShare(weight, whole)}
    </td>
  );
}
