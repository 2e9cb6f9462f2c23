/** Drops what makes a name long but not distinct: generic arguments, parameters, and all but the last two scopes. */
export function shortName(name: string): string {
  // The JVM's names start with a return type.
  const bare = withoutArguments(name.replace(/^[\w.$[\]]+ (?=[\w$]+\.[\w.$<>/]+\()/, ""));
  // In "function file:line" and in "[libz.so.1]" the start says most.
  if (/^\[| /.test(bare)) return bare;
  const scopes = [...bare.matchAll(/::|\/|\.(?=[A-Za-z_(<])/g)];
  const cut = scopes.at(bare.endsWith("}") ? -3 : -2);
  return cut ? bare.slice(cut.index + cut[0].length) : bare;
}

function withoutArguments(name: string): string {
  // Rust writes a method as <Type as Trait>::method.
  const plain = name.replace(/^<+(?:&(?:mut )?|dyn )?([\w:]+)(?=.*>::)/, "$1<").replaceAll("::<", "<");
  if (/operator|->|=>/.test(plain)) return name;
  let [kept, depth] = ["", 0];
  for (const character of plain) {
    if (character === "<" && (depth > 0 || /\w$/.test(kept))) depth++;
    else if (character === ">" && depth > 0) depth--;
    else if (depth === 0) kept += character;
  }
  return depth === 0 ? kept.replace(/(?<=[\w>])\([^()]*\)(?: const)?$/, "") : name;
}

/** The most telling form of `name` that fits: whole, short, its last scope, or cut off. */
export function fitLabel(name: string, widthCssPx: number, widthOf: (character: string) => number): string {
  const fitting = (text: string, room: number) => {
    let length = 0;
    for (const character of text) {
      room -= widthOf(character);
      if (room < 0) break;
      length += character.length;
    }
    return length;
  };
  if (fitting(name, widthCssPx) === name.length) return name;
  const short = shortName(name);
  if (fitting(short, widthCssPx) === short.length) return short;
  const last = /^\S*(?:::|\.)([A-Za-z_]\w{3,})$/.exec(short)?.[1] ?? short;
  if (fitting(last, widthCssPx) === last.length) return last;
  const length = fitting(last, widthCssPx - widthOf("…"));
  return length < 2 ? "" : `${last.slice(0, length)}…`;
}
