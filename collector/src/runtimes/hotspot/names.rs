//! How a method is spelled: `com.shop.Cart.price`, in the package `com.shop` and the file `com/shop/Cart.java`.

use std::sync::Arc;

use flamekeep_profile::symbols::stable_java_name;

use crate::location::Function;
use crate::runtimes::functions::{Declaration, Functions};

/// `class` is as HotSpot has it, with slashes. `None` for what no class file can declare.
pub(super) fn declare(
    functions: &mut Functions,
    class: &str,
    method: &str,
    file: &str,
    start_line: u32,
) -> Option<Arc<Function>> {
    if class.is_empty()
        || class.contains([';', '['])
        || method.is_empty()
        || method.contains(['.', ';', '[', '/'])
    {
        return None;
    }
    // Stable while the slashes still tell the package from the class.
    let path = format!("{class}.{method}");
    let path = stable_java_name(&path);
    let folder = path.rsplit_once('/').map(|(folder, _)| folder);
    let outer_class =
        || path.split_inclusive(['.', '$']).next().unwrap_or_default().trim_end_matches(['.', '$']);
    // Some compilers record a whole path, and generators the name of their class.
    let file = stable_java_name(file.rsplit(['/', '\\']).next().unwrap_or_default());
    let file = match folder {
        Some(folder) if !file.is_empty() => format!("{folder}/{file}"),
        _ => file.into_owned(),
    };
    let package = folder.unwrap_or_else(outer_class).replace('/', ".");
    Some(functions.declared(Declaration {
        name: &path.replace('/', "."),
        package: &package,
        file: &file,
        start_line,
    }))
}

/// Class files spell UTF-16's units, not characters, as UTF-8 would.
pub(super) fn decode(bytes: &[u8]) -> Option<String> {
    let (mut units, mut bytes) = (Vec::with_capacity(bytes.len()), bytes.iter().map(|&byte| u16::from(byte)));
    while let Some(first) = bytes.next() {
        let mut next = || bytes.next().filter(|byte| byte & 0xc0 == 0x80).map(|byte| byte & 0x3f);
        units.push(match first {
            0x20..0x7f => first,
            0xc2..0xe0 => (first & 0x1f) << 6 | next()?,
            0xe0..0xf0 => (first & 0x0f) << 12 | next()? << 6 | next()?,
            _ => return None,
        });
    }
    String::from_utf16(&units).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_the_same_in_each_run() {
        for (declared, expected) in [
            ("com/shop/Cart price Cart.java", "com.shop.Cart.price com.shop com/shop/Cart.java"),
            ("Cart$Item <init> Cart.java", "Cart$Item.<init> Cart Cart.java"),
            ("shop/Cart$$Lambda$14+0x0000000800c03000 run ", "shop.Cart$$Lambda.run shop "),
            ("shop/Cart$$Lambda+0x000000007f040210 run ", "shop.Cart$$Lambda.run shop "),
            ("shop/Cart$$Lambda$14 run ", "shop.Cart$$Lambda.run shop "),
            ("jdk/proxy2/$Proxy35 find ", "jdk.proxy.$Proxy.find jdk.proxy "),
            ("shop/CartKt total /home/ci/Cart.kt", "shop.CartKt.total shop shop/Cart.kt"),
        ] {
            let parts = Vec::from_iter(declared.split(' '));
            let function = declare(&mut Functions::default(), parts[0], parts[1], parts[2], 1).unwrap();
            let frame = &function.frame;
            let file = frame.source.as_ref().map_or("", |source| &source.file);
            assert_eq!(format!("{} {} {file}", frame.name, frame.module), expected);
        }
        assert!(declare(&mut Functions::default(), "Cart", "(I)Ljava/lang/String;", "", 0).is_none());
    }

    #[test]
    fn text_is_decoded_or_refused() {
        assert_eq!(decode("größe价格".as_bytes()).unwrap(), "größe价格");
        assert_eq!(decode(b"\xed\xa0\x81\xed\xb0\x80").unwrap(), "\u{10400}");
        assert_eq!([&b"a\0"[..], b"\xed\xa0\x81", b"\xc3"].map(decode), [None, None, None]);
    }
}
