/** Java's `(Ljava/lang/String;I)V`. In a path, as in folded text, each `;` is a `:`. */
const DESCRIPTOR = /\((?:\[*(?:[BCDFIJSZ]|L[^;:()]+[;:]))*\)\[*(?:[BCDFIJSZV]|L[^;:()]+[;:])$/;
/** Ruby's `#` is one too, but not the `#` that numbers a closure. */
const SCOPE_SEPARATORS = /::|[/\\](?=.)|\.(?=[A-Za-z_$#(<])|(?<=\w)#(?!\d)/g;

const RUBY_BLOCK = /^(?:(?:block(?: \(\d+ levels\))?|rescue|ensure) in )+/;

/** Each repaint asks for hundreds, and mostly for the same. */
const shortNames = new Map<string, string>();
const MAX_REMEMBERED = 10_000;

/** Drops what makes a name long but not distinct: generic arguments, parameters, and all but the last two scopes. */
export function shortName(name: string): string {
  let short = shortNames.get(name);
  if (short === undefined) {
    if (shortNames.size >= MAX_REMEMBERED) shortNames.clear();
    shortNames.set(name, (short = shorten(name)));
  }
  return short;
}

function shorten(name: string): string {
  const block = RUBY_BLOCK.exec(name)?.[0];
  if (block) return block + shortName(name.slice(block.length));
  const bare = withoutArguments(withoutJavaTypes(name).replaceAll(".<locals>.", "."));
  // In "function file:line" and in "[libz.so.1]" the start says most.
  if (/^\[| /.test(bare)) return bare;
  const scopes = [...bare.matchAll(SCOPE_SEPARATORS)];
  const cut = scopes.at(bare.endsWith("}") ? -3 : -2);
  return cut ? bare.slice(cut.index + cut[0].length) : bare;
}

/** A JVM may start a name with its return type, end it with a descriptor, or spell its class as `Lshop/Cart;`. */
function withoutJavaTypes(name: string): string {
  return name
    .replace(/^[\w.$[\]]+ (?=[\w$]+\.[\w.$<>/]+\()/, "")
    .replace(DESCRIPTOR, "")
    .replace(/^L([\w/$]+)[;:](?=::|\.)/, "$1");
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
  const method = short.replace(RUBY_BLOCK, "");
  if (fitting(method, widthCssPx) === method.length) return method;
  const last = /^\S*(?:::|[.#\\])([A-Za-z_$][\w$]{3,}[?!=]?)$/.exec(method)?.[1] ?? method;
  if (fitting(last, widthCssPx) === last.length) return last;
  const length = fitting(last, widthCssPx - widthOf("…"));
  return length < 2 ? "" : `${last.slice(0, length)}…`;
}
