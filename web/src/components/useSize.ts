import { type RefObject, useLayoutEffect, useState } from "react";

export interface Size {
  widthCssPx: number;
  heightCssPx: number;
}

/** The element's inner size, without scroll bars. */
export function useSize(ref: RefObject<HTMLElement | null>): Size {
  const [size, setSize] = useState<Size>({ widthCssPx: 0, heightCssPx: 0 });
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return;
    const measure = () => {
      const [widthCssPx, heightCssPx] = [element.clientWidth, element.clientHeight];
      setSize((old) =>
        old.widthCssPx === widthCssPx && old.heightCssPx === heightCssPx ? old : { widthCssPx, heightCssPx },
      );
    };
    measure();
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    return () => observer.disconnect();
  }, [ref]);
  return size;
}
