<?php
// render.php ROUNDS: compiles and renders templates with the distribution's Twig.

require '/usr/share/php/Twig/autoload.php';

$loader = new Twig\Loader\ArrayLoader([
    'layout' => '<title>{% block title %}{% endblock %}</title>{% block body %}{% endblock %}',
    'row' => '<td>{{ item.name|trim }}</td><td>{{ item.price|number_format(2) }}</td>',
    'page' => '{% extends "layout" %}{% block title %}{{ items|length }} items{% endblock %}
        {% block body %}{% for item in items|sort((a, b) => a.price <=> b.price) %}
        {% include "row" %}{% endfor %}{% endblock %}',
]);
$twig = new Twig\Environment($loader);
$items = array_map(fn (int $id): array => ['name' => "item <$id>", 'price' => $id * 37 % 101], range(1, 50));
for ($round = 0; $round < $argv[1]; $round++) {
    $twig->compileSource($loader->getSourceContext('page'));
    $twig->render('page', ['items' => $items]);
}
