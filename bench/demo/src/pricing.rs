//! What a cart costs: promotions, shipping and tax. Money is in cents.

use crate::Version;
use crate::order::Item;
use crate::shopper::Random;

pub const PRODUCTS: u64 = 20_000;
const DEPARTMENTS: usize = 8;
const PROMOTIONS_PER_DEPARTMENT: usize = 800;
const WAREHOUSES: usize = 600;
const PARCEL_WEIGHT: usize = 1_500;

pub struct Catalog {
    products: Vec<Product>,
    /// Sorted by department.
    promotions: Vec<Promotion>,
    warehouses: Vec<(f64, f64)>,
}

struct Product {
    department: usize,
    price: u64,
    weight: usize,
    origin: (f64, f64),
}

struct Promotion {
    department: usize,
    minimum_spend: u64,
    percent_off: u64,
}

pub struct Bill {
    /// Each product, and what is charged for it.
    pub lines: Vec<(usize, u64)>,
    pub total: u64,
}

#[inline(never)]
pub fn price_cart(catalog: &Catalog, cart: &[Item], version: Version) -> Bill {
    let lines = apply_discounts(catalog, cart, version);
    let net = lines.iter().map(|(_, charge)| charge).sum::<u64>() + quote_shipping(catalog, cart);
    Bill { lines, total: net + net / 5 }
}

#[inline(never)]
fn apply_discounts(catalog: &Catalog, cart: &[Item], version: Version) -> Vec<(usize, u64)> {
    let mut lines = Vec::with_capacity(cart.len());
    for item in cart {
        let product = &catalog.products[item.product];
        let spend = product.price * item.quantity;
        lines.push((item.product, spend - best_promotion(catalog, product.department, spend, version)));
    }
    lines
}

/// The regression: 1.1 finds the same discount by reading every department's promotions.
#[inline(never)]
fn best_promotion(catalog: &Catalog, department: usize, spend: u64, version: Version) -> u64 {
    let candidates = match version {
        Version::Original => {
            &catalog.promotions[department * PROMOTIONS_PER_DEPARTMENT..][..PROMOTIONS_PER_DEPARTMENT]
        }
        Version::Regressed => &catalog.promotions[..],
    };
    let mut best = 0;
    for promotion in candidates {
        let discount = std::hint::black_box(spend * promotion.percent_off / 100);
        let applies = (promotion.department == department) & (promotion.minimum_spend <= spend);
        best = best.max(discount * u64::from(applies));
    }
    best
}

#[inline(never)]
fn quote_shipping(catalog: &Catalog, cart: &[Item]) -> u64 {
    let mut distance = 0.0;
    for item in cart {
        distance += nearest_warehouse(catalog, catalog.products[item.product].origin);
    }
    (distance * 500.0) as u64 + pack_parcel(catalog, cart) / 1_000
}

#[inline(never)]
fn nearest_warehouse(catalog: &Catalog, (x, y): (f64, f64)) -> f64 {
    let mut nearest = f64::MAX;
    for (east, north) in &catalog.warehouses {
        nearest = nearest.min(((east - x).powi(2) + (north - y).powi(2)).sqrt());
    }
    nearest
}

/// The greatest value that fits the insured parcel: a knapsack.
#[inline(never)]
fn pack_parcel(catalog: &Catalog, cart: &[Item]) -> u64 {
    let mut best_by_weight = [0; PARCEL_WEIGHT + 1];
    for product in cart.iter().map(|item| &catalog.products[item.product]) {
        for room in (product.weight..=PARCEL_WEIGHT).rev() {
            best_by_weight[room] =
                best_by_weight[room].max(best_by_weight[room - product.weight] + product.price);
        }
    }
    best_by_weight[PARCEL_WEIGHT]
}

impl Catalog {
    pub fn generate(random: &mut Random) -> Self {
        let products = (0..PRODUCTS as usize)
            .map(|product| Product {
                department: product % DEPARTMENTS,
                price: 100 + random.below(9_900),
                weight: 10 + random.below(200) as usize,
                origin: (random.fraction(), random.fraction()),
            })
            .collect();
        let promotions = (0..DEPARTMENTS * PROMOTIONS_PER_DEPARTMENT)
            .map(|promotion| Promotion {
                department: promotion / PROMOTIONS_PER_DEPARTMENT,
                minimum_spend: random.below(400_000),
                percent_off: random.below(30),
            })
            .collect();
        let warehouses = (0..WAREHOUSES).map(|_| (random.fraction(), random.fraction())).collect();
        Self { products, promotions, warehouses }
    }
}
