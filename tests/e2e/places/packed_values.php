<?php

// Edits each string of random JSON and serialized values, and lists those that PHP then reads otherwise than it should.

mt_srand(1);
$pieces = ['a', '"', ';', '\\', '/', '}', 'é', '😀', "\n", '<', ':', ',', "\u{2028}", '";s:1:"'];
$text = fn (): string => 't' . implode(array_map(fn () => $pieces[mt_rand(0, count($pieces) - 1)], range(0, mt_rand(0, 6))));
$random = function (int $depth) use (&$random, $text) {
    $kind = mt_rand(0, $depth ? 6 : 3);
    if ($kind < 4) {
        return [$text(), $text(), mt_rand() / 7, null][$kind];
    }
    $items = array_map(fn () => $random($depth - 1), range(0, mt_rand(0, 3)));
    $named = array_combine(array_map(fn ($at) => $text() . $at, array_keys($items)), $items);
    return [$items, $named, (object) $named][$kind - 4];
};
$formats = [
    ['serialize', 'unserialize'],
    ['json_encode', 'json_decode'],
    [fn ($value) => json_encode($value, JSON_PRETTY_PRINT | JSON_HEX_TAG | JSON_HEX_AMP | JSON_HEX_APOS | JSON_HEX_QUOT), 'json_decode'],
    [fn ($value) => json_encode($value, JSON_UNESCAPED_SLASHES | JSON_UNESCAPED_UNICODE | JSON_UNESCAPED_LINE_TERMINATORS), 'json_decode'],
];
$strings = function ($value) use (&$strings): array {
    return is_array($value) || is_object($value) ? array_merge(...array_map($strings, array_values((array) $value))) : array_filter([$value], 'is_string');
};
[$edits, $faults] = [0, []];
for ($round = 0; $round < 200; $round++) {
    $original = [$random(3), $text()];
    foreach ($formats as [$pack, $unpack]) {
        $raw = $pack($original);
        $value = new Sitemend_Value($raw, true);
        foreach ($value->texts as $path => $old) {
            [$new, $style] = [$text() . '!', $value->style_of($path)];
            $edited = new Sitemend_Value($changed = $value->with($path, $new, $style), true);
            $isRight = $strings($unpack($changed)) === array_values(array_replace($value->texts, [$path => $new]))
                && $edited->texts === array_replace($value->texts, [$path => $new])
                && $edited->with($path, $old, $style) === $raw;
            $isRight ? $edits++ : $faults[] = "$path in $raw";
        }
        if (is_serialized($raw) && (new Sitemend_Value(preg_replace('/s:(\d+):/', 's:1$1:', $raw, 1), true))->texts) {
            $faults[] = "a wrong length was read in $raw";
        }
    }
}

// References count values, not bytes, so they outlast a change of length.
[$shared, $object] = ['one', (object) ['url' => 'two']];
$value = new Sitemend_Value(serialize([&$shared, $object, &$shared, $object, serialize(['twice'])]), true);
foreach (['/0' => ['é', 'two', 'é', 'two'], '/1/url' => ['one', 'é', 'one', 'é']] as $path => $wanted) {
    if (count($value->texts) !== 2 || $strings(unserialize($value->with($path, 'é', 0))) !== [...$wanted, serialize(['twice'])]) {
        $faults[] = "the reference to $path";
    }
}
return [$edits > 1000, $faults];
