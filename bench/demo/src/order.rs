//! A request's body, as a cart.

pub struct Item {
    pub product: usize,
    pub quantity: u64,
}

#[inline(never)]
pub fn parse_cart(body: &str) -> Option<Vec<Item>> {
    let mut items = body.lines().map(parse_item).collect::<Option<Vec<_>>>()?;
    items.sort_by_key(|item| item.product);
    Some(items)
}

#[inline(never)]
fn parse_item(line: &str) -> Option<Item> {
    let (product, quantity) = line.split_once(',')?;
    Some(Item { product: product.parse().ok()?, quantity: quantity.parse().ok()? })
}
