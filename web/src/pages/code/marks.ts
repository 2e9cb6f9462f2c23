import type { Answer } from "../../api/types";

export type Annotation = Answer<"annotate">;
export type Line = Annotation["lines"][number];
export type Instruction = Annotation["instructions"][number];

/** As the view's `at` holds it. An instruction is there by its address. */
export function keyOf({ file, line }: { file: string; line: number }): string {
  return `${file}:${line}`;
}

/** The keys and addresses to mark, and the one of each listing to bring into view. */
export interface Marks {
  marked: ReadonlySet<string>;
  line?: string;
  address?: string;
}

/** An instruction marks its lines, and a line its instructions. With neither, the hottest comes into view. */
export function marksOf({ lines, instructions }: Pick<Annotation, "lines" | "instructions">, at: string): Marks {
  const chosen = instructions.find(({ address }) => address === at);
  if (chosen) {
    const keys = chosen.places.map(keyOf);
    return { marked: new Set([at, ...keys]), line: keys.at(-1), address: at };
  }
  if (lines.some((line) => keyOf(line) === at)) {
    const ofLine = instructions.filter(({ places }) => places.some((place) => keyOf(place) === at));
    const marked = new Set([at, ...ofLine.map(({ address }) => address)]);
    return { marked, line: at, address: heaviest(ofLine)?.address };
  }
  const line = heaviest(lines);
  return { marked: new Set(), line: line && keyOf(line), address: heaviest(instructions)?.address };
}

function heaviest<Row extends { weight: number }>(rows: readonly Row[]): Row | undefined {
  return rows.reduce<Row | undefined>((best, row) => (best && best.weight >= row.weight ? best : row), undefined);
}

export function fileName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}
