//! The names of functions, which are mostly those of a backtrace in Ruby 3.4.

use super::record::{CLASS, TOP};

/// They do little else before the code has a frame of its own. Prism exports no function that would show it.
pub fn compiles(name: &str) -> bool {
    matches!(name, "Kernel#eval" | "Binding#eval") || name.starts_with("RubyVM::InstructionSequence.compile")
}

/// `class` ends in `#` or `.`.
pub fn of_method(class: &str, method: &str, blocks: u8) -> String {
    within(blocks, format!("{class}{}", without_template_numbers(method)))
}

pub fn of_toplevel(kind: u8, label: &str, file: &str, blocks: u8) -> String {
    let scope = match kind {
        // Ruby gives that of every file the same label.
        TOP if label != "<main>" => format!("<top ({file})>"),
        _ if kind == CLASS || label.starts_with('<') => label.to_owned(),
        // Evaluated code has the label of the method that it was evaluated in.
        _ => format!("eval in {}", without_template_numbers(label)),
    };
    within(blocks, scope)
}

fn within(blocks: u8, scope: String) -> String {
    match blocks {
        0 => scope,
        1 => format!("block in {scope}"),
        _ => format!("block ({blocks} levels) in {scope}"),
    }
}

/// Rails ends the name of a template's method with a hash and an object's ID, and Tilt with an ID. Both differ
/// from run to run.
fn without_template_numbers(method: &str) -> &str {
    let stem = method.trim_end_matches(|it: char| it.is_ascii_digit() || it == '_');
    let numbers = &method[stem.len()..];
    let has_hash = numbers.starts_with("__") && numbers.split('_').any(|it| it.len() >= 12);
    if !stem.starts_with('_') || !(has_hash || stem == "__tilt") {
        return method;
    }
    // A gem's template has its whole path in its name.
    &stem[stem.rfind("_app_views_").unwrap_or(0)..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_template_loses_its_numbers() {
        for (method, name) in [
            ("_app_views_carts_show_html_erb___2290917364728190041_9120", "_app_views_carts_show_html_erb"),
            ("_app_views_carts_show_html_erb__629091736472819004_12", "_app_views_carts_show_html_erb"),
            ("__home_a_gems_pager_1_2_app_views_page_erb__629091736472819004_12", "_app_views_page_erb"),
            ("__tilt_1640", "__tilt"),
            ("_reduce_12", "_reduce_12"),
            ("__send__", "__send__"),
        ] {
            assert_eq!(of_method("View#", method, 0), format!("View#{name}"));
        }
    }
}
