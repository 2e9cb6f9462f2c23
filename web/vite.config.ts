import { defineConfig } from "vite";

export default defineConfig({
  // Relative URLs let the page work under any path prefix.
  base: "./",
  build: {
    // Nothing is inlined as a data: URL, so a policy of `default-src 'self'` is enough.
    assetsInlineLimit: 0,
    emptyOutDir: true,
    modulePreload: { polyfill: false },
    rolldownOptions: {
      // All that the first page needs is one file.
      output: { codeSplitting: { groups: [{ name: "shell", tags: ["$initial"] }] } },
      // Libraries say "use client" for the sake of rendering on a server, which this page does not do.
      onLog: (level, log, report) => log.code === "MODULE_LEVEL_DIRECTIVE" || report(level, log),
    },
  },
  server: { proxy: { "/api": process.env.FLAMEKEEP_SERVER ?? "http://127.0.0.1:4040" } },
});
