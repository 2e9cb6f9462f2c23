import { useGrant } from "../api/useGrant";
import { symbolsCommand, type SymbolsUpload } from "../format/command";
import { Command } from "./states";

export function SymbolsCommand(upload: SymbolsUpload) {
  return <Command text={symbolsCommand(location.href, upload, Boolean(useGrant()))} />;
}
