import "./styles/base.css";
import "./styles/controls.css";
import "./styles/overlays.css";
import "./styles/layout.css";
import "./styles/tables.css";
import "./styles/graphs.css";
import "./styles/pages.css";
import "./styles/code.css";
import "./styles/counters.css";
import "./styles/captures.css";

import { QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";

import { queryClient } from "./api/useApi";
import { LABEL_FONT } from "./flame/paint";
import { App } from "./shell/App";
import { titleCutText } from "./shell/cutText";
import { restoreTheme } from "./view/theme";

restoreTheme();
titleCutText();

// A canvas is not drawn again when a font arrives, so the font comes first. Should it fail, the system's serves.
await document.fonts.load(LABEL_FONT).catch(() => undefined);

createRoot(document.getElementById("root") ?? document.body).render(
  <StrictMode>
    <QueryClientProvider client={queryClient}>
      <App />
    </QueryClientProvider>
  </StrictMode>,
);
