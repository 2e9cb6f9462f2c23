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
  ["com.shop.Cart.price", "Cart.price"],
  ["com.shop.Cart$Item.lambda$price$0", "Cart$Item.lambda$price$0"],
  ["com.shop.Cart.$anonfun$total$1", "Cart.$anonfun$total$1"],
  ["com.shop.Cart.price(Ljava/lang/String;I)V", "Cart.price"],
  ["com/shop/Cart.items([[JLjava/util/Map$Entry;)[Ljava/lang/String;", "Cart.items"],
  ["com.shop.Cart.price(Ljava/lang/String:I)Ljava/lang/Long:", "Cart.price"],
  ["com.shop.Cart.<init>()V", "Cart.<init>"],
  ["Lcom/shop/Cart;::price", "Cart::price"],
  ["LCart;::price", "Cart::price"],
  ["shop.cart.Cart.price", "Cart.price"],
  ["shop.cart.Cart.total.<locals>.<genexpr>", "total.<genexpr>"],
  ["shop.cart.<module>", "cart.<module>"],
  ["Cart.price", "Cart.price"],
  ["Shop.Cart.#secret", "Cart.#secret"],
  ["Shop::Billing::Cart#price", "Cart#price"],
  ["Shop::Billing::Cart.build", "Cart.build"],
  ["Shop::Billing::Money#<=>", "Money#<=>"],
  ["Shop::Billing::Cart#<<", "Cart#<<"],
  ["Shop::Billing::Money#/", "Money#/"],
  ["block (2 levels) in Shop::Billing::Cart#price", "block (2 levels) in Cart#price"],
  ["Shop\\Billing\\Cart::price", "Cart::price"],
  ["Shop\\Billing\\format_price", "Billing\\format_price"],
  ["Shop\\Billing\\Cart::{closure}", "Billing\\Cart::{closure}"],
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
  ["com.shop.Cart.price(Ljava/lang/String;I)V", 9, "price"],
  ["com.shop.Cart.lambda$price$0", 15, "lambda$price$0"],
  ["Shop::Cart#empty?", 9, "empty?"],
  ["block in Shop::Cart#price", 18, "Cart#price"],
  ["block in Shop::Cart#price", 9, "price"],
  ["Shop\\Billing\\format_price", 14, "format_price"],
  ["🔥🔥🔥🔥", 3, "🔥🔥…"],
])("%s in %i characters is %s", (name, width, label) => {
  expect(fitLabel(name, width, () => 1)).toBe(label);
});
