/** Strokes on a 16 by 16 grid. */
const PATHS = {
  alert: "M8 2 14.5 13.5h-13zM8 6.5v3M8 11.5v.01",
  check: "m3 8.5 3.2 3L13 4.5",
  clock: "M14 8A6 6 0 1 1 2 8a6 6 0 0 1 12 0M8 4.5V8l2.3 1.5",
  close: "m4 4 8 8m0-8-8 8",
  code: "M5.5 4.5 2 8l3.5 3.5m5-7L14 8l-3.5 3.5",
  copy: "M5.5 5.5h8v8h-8zM10.5 3v-.5h-8v8H3",
  down: "m4 6 4 4 4-4",
  download: "M8 2.5v8m-3-3 3 3 3-3M2.5 11v2.5h11V11",
  equal: "M3.5 6h9m-9 4h9",
  falling: "M4 4l8 8m0-6v6H6",
  filter: "M2.5 4h11M4.5 8h7m-5 4h3",
  fork: "M8 2v4M8 6 3.5 10v4M8 6l4.5 4v4",
  info: "M14 8A6 6 0 1 1 2 8a6 6 0 0 1 12 0M8 7.5V11M8 5.2v.01",
  key: "M8 10.5a3 3 0 1 1-6 0 3 3 0 0 1 6 0M7.2 8.3 13 2.5m-2 2 2.2 2.2",
  keyboard: "M1.5 4h13v8h-13zM4.5 6.8h.01M8 6.8h.01m3.5 0h.01M5 9.5h6",
  moon: "M13.5 9.5A5.8 5.8 0 0 1 6.5 2.5a5.8 5.8 0 1 0 7 7",
  question: "M5.5 5.5a2.5 2.5 0 1 1 3.7 2.2C8.4 8.1 8 8.7 8 9.7M8 12.7v.01",
  refresh: "M13.3 9.5A5.5 5.5 0 1 1 12.6 5M13 2v3.3H9.7",
  right: "m6 4 4 4-4 4",
  rising: "m4 12 8-8M6 4h6v6",
  search: "M11.5 7a4.5 4.5 0 1 1-9 0 4.5 4.5 0 0 1 9 0m-1.2 3.3 3.2 3.2",
  sliders: "M2.5 5h5m3 0h3M9 3v4M2.5 11h2m3 0h6M6 9v4",
  sun: "M10.5 8a2.5 2.5 0 1 1-5 0 2.5 2.5 0 0 1 5 0M8 1.5V3m0 10v1.5M1.5 8H3m10 0h1.5M3.4 3.4l1 1m7.2 7.2 1 1m-9.2 0 1-1m7.2-7.2 1-1",
  swap: "M2.5 5.5h11L11 3m2.5 7.5h-11L5 13",
  up: "m4 10 4-4 4 4",
  upload: "M8 10.5v-8m-3 3 3-3 3 3M2.5 11v2.5h11V11",
  widen: "M11.5 7a4.5 4.5 0 1 1-9 0 4.5 4.5 0 0 1 9 0m-1.2 3.3 3.2 3.2M5 7h4",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg className="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
