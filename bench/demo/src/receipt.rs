//! The reply: an HTML table, compressed.

use std::fmt::Write;

use crate::pricing::Bill;

const WINDOW: usize = 120;
const SHORTEST_MATCH: usize = 4;

#[inline(never)]
pub fn write_receipt(customer: u64, bill: &Bill) -> Vec<u8> {
    let page = render_page(customer, bill);
    let mut reply = compress(page.as_bytes());
    reply.extend(checksum(page.as_bytes()).to_le_bytes());
    reply
}

#[inline(never)]
fn render_page(customer: u64, bill: &Bill) -> String {
    let mut page = format!("<h1>Receipt for customer {customer}</h1><table>");
    for (product, charge) in &bill.lines {
        let _ = write!(page, "<tr><td>Product {product}</td><td>{:.2}</td></tr>", *charge as f64 / 100.0);
    }
    page + "</table>"
}

/// LZ77: ASCII stands for itself, and a byte above it starts a distance and a length.
#[inline(never)]
fn compress(text: &[u8]) -> Vec<u8> {
    let (mut out, mut at) = (Vec::new(), 0);
    while at < text.len() {
        let (distance, length) = longest_match(text, at);
        if length >= SHORTEST_MATCH {
            out.extend([0x80 | distance as u8, length as u8]);
            at += length;
        } else {
            out.push(text[at]);
            at += 1;
        }
    }
    out
}

#[inline(never)]
fn longest_match(text: &[u8], at: usize) -> (usize, usize) {
    let mut best = (0, 0);
    for distance in 1..=at.min(WINDOW) {
        let pairs = text[at..].iter().zip(&text[at - distance..]).take(WINDOW);
        let length = pairs.take_while(|(new, old)| new == old).count();
        if length > best.1 {
            best = (distance, length);
        }
    }
    best
}

/// CRC-32, a bit at a time.
#[inline(never)]
fn checksum(bytes: &[u8]) -> u32 {
    !bytes.iter().fold(!0, |crc, &byte| {
        (0..8).fold(crc ^ u32::from(byte), |crc, _| (crc >> 1) ^ (0xedb8_8320 * (crc & 1)))
    })
}
