import { expect, test } from "vitest";

import { fitLabel, shortName } from "./labels";

test.each([
  ["main", "main"],
  ["shop::pricing::best_promotion", "pricing::best_promotion"],
  ["<alloc::vec::Vec<T, A> as core::ops::Drop>::drop", "Vec::drop"],
  ["<std::thread::Thread>::new::thread_start", "new::thread_start"],
  ["core::ptr::drop_in_place::<alloc::string::String>", "ptr::drop_in_place"],
  ["shop::cart::total::{closure#0}", "cart::total::{closure#0}"],
  ["std::map<int, std::string>::find(int const&) const", "map::find"],
  ["std::operator<<(std::ostream&, int)", "std::operator<<(std::ostream&, int)"],
  ["java/util/HashMap.get", "HashMap.get"],
  ["byte[] java.lang.String.getBytes(int, java.lang.String)", "String.getBytes"],
  ["java/lang/String.<init>", "String.<init>"],
  ["net/http.(*conn).serve", "(*conn).serve"],
  ["libz.so.1+0x4a10", "libz.so.1+0x4a10"],
  ["[libnode.so.108]", "[libnode.so.108]"],
  ["handle app/routes.js:12:23", "handle app/routes.js:12:23"],
  ["<module>", "<module>"],
])("%s is shortened to %s", (name, short) => {
  expect(shortName(name)).toBe(short);
});

test.each([
  ["shop::cart::total", 17, "shop::cart::total"],
  ["shop::cart::total", 16, "cart::total"],
  ["shop::cart::total", 10, "total"],
  ["shop::cart::total", 4, "tot…"],
  ["shop::cart::total", 2, ""],
  ["🔥🔥🔥🔥", 3, "🔥🔥…"],
])("%s in %i characters is %s", (name, width, label) => {
  expect(fitLabel(name, width, () => 1)).toBe(label);
});
