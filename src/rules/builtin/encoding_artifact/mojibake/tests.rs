use proptest::prelude::*;
use proptest::sample::select;

use super::codec::CODECS;
use super::{find, repaired};

const SENTENCES: &[&str] = &[
    "It’s the “sharpest” lens — and it costs €5…",
    "Zoë a goûté la crème brûlée à Noël, déjà.",
    "El niño pidió una cámara pequeña, ¿verdad?",
    "A lição de fotografia não é difícil.",
    "Die Größe der Blende ändert die Schärfe.",
    "Zażółć zdjęcie, proszę, światłem z południa.",
    "Příliš dlouhá závěrka rozmaže běžce.",
    "Fotoğrafçı ışığı güneşte ölçtü.",
    "Fényképezőgép és tükör az ablak előtt.",
    "På ön såg vi två fåglar över sjön.",
    "Chiếc máy ảnh này chụp rất đẹp.",
    "Новый объектив снимает резко и быстро.",
    "Ці світлини зроблені її камерою.",
    "Ο φακός είναι καινούργιος και φωτεινός.",
    "המצלמה החדשה מצלמת היטב בלילה",
    "الكاميرا الجديدة تلتقط صورا واضحة",
    "यह कैमरा रात में अच्छी तस्वीरें लेता है",
    "กล้องตัวนี้ถ่ายภาพได้คมชัดมาก",
    "新しいカメラで東京の夜景を撮りました。",
    "这台相机在夜里也拍得很清楚。",
    "새 카메라로 서울의 밤을 찍었습니다.",
    "ახალი კამერა კარგად იღებს",
    "Great shot 📷 and a great day 🎉👍",
];

/// Correct text that is, or nearly is, valid UTF-8 in some codec.
const LOOK_ALIKES: &[&str] = &[
    "OLÉ… SÃO PAULO, IRMÃ, Âge d’or, naïve, Ångström, 5 µm × 3°",
    "“IRMÃ” e «AMANHÃ» e MAÇÃ… e IRMÃ\u{a0}de LÃ—FÃ",
    "«\u{a0}Un café\u{a0}» “Olé…” à\u{a0}«\u{a0}l’été\u{a0}» NESCAFÉ® JOSÉ™ CAFÉ’S",
    "Viel Spaß… „Gruß“ »weiß« Maß² groß–klein",
    "ÚŽASNÝ Úžas VÝŠKA PÄŤ DĹŽKA těžší náš… PĂŞUNE Ăştia",
    "ĄĆĘŁŃÓŚŹŻ CZĘŚĆ PÓŹNO KSIĄŻĘ… MÓŁ",
    "В\u{a0}Москве, в\u{a0}«Правде», ВСЁ, Её, 220\u{a0}кВ\u{a0}и С…",
    "Ні, Ці РІЧКИ, ВСІ СІЛЬ, Ві, дії, її, ВІРІ",
    "ΤΟ ΣΠΙΤΙ… «ΕΓΩ» Γ’ τάξη Β΄ μέρος",
    "√π, 2√π, x ≈±2, ≈£5, £10–£20, Ø±0.1, 3×½, ∆µ",
    "┌─┐ ├┤ ╔═╗ ─┬┐ ██░░ █▓▒░",
    "the letters À, Á, Â, Ã… and “Ã” and the letter Ã is rare, as Â is",
    "(`¬´) ∆° a┼┐a, two Ã’s, FÃ\u{a0}de",
    "HÂLÂ” hâlâ…” HÂLÂ»",
    "PÅ… NÅ– Å… VÄLKOMMEN TÄÄLLÄ” HYVÄ» MEÐ…",
];

fn fixed(text: &str) -> String {
    repaired(text, 0, &find(text))
}

#[test]
fn correct_text_is_not_reported() {
    let texts = SENTENCES.iter().chain(LOOK_ALIKES).flat_map(|text| [text.to_string(), text.to_uppercase()]);
    let pieces = texts.flat_map(|text| text.split(' ').map(String::from).chain([text.clone()]).collect::<Vec<_>>());
    let reported: Vec<_> = pieces.map(|text| (find(&text), text)).filter(|(found, _)| !found.is_empty()).collect();
    assert_eq!(reported, []);
}

#[test]
fn sentences_come_back_through_every_codec() {
    let cases = CODECS.iter().flat_map(|codec| SENTENCES.iter().map(move |text| (codec, *text)));
    let results = cases.map(|(codec, text)| (codec.name, text, fixed(&codec.garble(text))));
    let left: Vec<_> =
        results.filter(|(_, text, result)| text != result).map(|(codec, _, result)| (codec, result)).collect();
    // Windows-1250 reads these as other letters that fit as well: `niùo`, `cåmara`, `Ê`.
    let ambiguous = ["El niĂąo pidió una cĂĄmara pequeĂąa, ¿verdad?", "A lição de fotografia não ĂŠ difícil."];
    assert_eq!(left, ambiguous.map(|text| ("ISO-8859-2", text.to_string())));
}

#[test]
fn short_partial_and_damaged_cases_are_repaired() {
    let cases = [
        ("Zoë ate crÃ¨me.", "Zoë ate crème."),
        ("OLÉ… crÃ¨me", "OLÉ… crème"),
        ("the caféâ€™s door", "the café’s door"),
        ("cafÃ©’s “crÃ¨me”", "café’s “crème”"),
        ("Ãœber", "Über"),
        ("CAFÃ‰", "CAFÉ"),
        ("SÃ\u{ad}, 5Â°C, Â£9, NIKEÂ®", "Sí, 5°C, £9, NIKE®"),
        ("5 Î¼m", "5 μm"),
        ("a â†’ b", "a → b"),
        ("done âœ“", "done ✓"),
        ("se√±or", "señor"),
        ("it‚Äôs", "it’s"),
        ("itΓÇÖs", "it’s"),
        ("canci├│n", "canción"),
        ("itвЂ™s", "it’s"),
        ("itÂ’s", "it’s"),
        ("ï»¿Title", "Title"),
        ("itÃ¢â‚¬â„¢s and cafÃ©", "it’s and café"),
        ("â€œSharpâ€ he said", "“Sharp” he said"),
        ("â€œSharpâ€\u{fffd}, he said", "“Sharp”, he said"),
        ("â€œSharpâ€? he said", "“Sharp” he said"),
        ("voilÃ  tout", "voilà tout"),
        ("voilÃ tout", "voilà tout"),
        ("Il va Ã la plage", "Il va à la plage"),
        ("dÃ©jÃ vu", "déjà vu"),
        ("Â«Â vÂ Â» ou Â«Â zÂ Â»", "«\u{a0}v\u{a0}» ou «\u{a0}z\u{a0}»"),
        ("OPCIÃ“N", "OPCIÓN"),
        ("Gá»‘c", "Gốc"),
        ("PCL æª”", "PCL 檔"),
        ("n√£o", "não"),
        ("GÃ\u{a0}idhlig", "Gàidhlig"),
        ("Nice í\u{a0}½í³·", "Nice 📷"),
        ("PrÃªt Ã s'Ã©lancer", "Prêt à s'élancer"),
        ("Å ie objektÄ«vi", "Šie objektīvi"),
        ("Å lese om crÃ¨me", "Å lese om crème"),
        ("thÃ nh phá»‘", "thành phố"),
        ("a songâ™«", "a song♫"),
        ("f├╝r", "für"),
        ("Ã s vezes nÃ£o", "às vezes não"),
        ("The end.Â Next", "The end.\u{a0}Next"),
        ("I â\u{fffd}¤ï¸\u{fffd} it ðŸ“·", "I ❤\u{fe0f} it 📷"),
    ];
    let results = cases.map(|(garbled, meant)| (garbled, meant, fixed(garbled)));
    let wrong: Vec<_> = results.iter().filter(|(_, meant, result)| meant != result).collect();
    assert!(wrong.is_empty(), "{wrong:?}");
}

#[test]
fn a_scrap_of_one_garbling_is_not_read_as_another() {
    assert!(fixed("camÃ?Â¢â?¬â?¢s").chars().all(|c| c < '\u{2200}'));
}

#[test]
fn an_implausible_reversal_is_held() {
    for (text, why) in [
        ("een ideâš´el plan", "a sign in a word"),
        ("un cafâš© noir", "a rare sign at a word's end"),
        ("pâ•”re et mÃ¨re", "a corner of a box in a word"),
        ("the naÃ\u{8f}ve cafÃ©", "a capital in a word"),
        ("a naÃ¯Ð¶ve plan", "another script in a word"),
        ("a cafÃ© ï£° sign", "a character for private use"),
        ("FRÃƒâ€¦GA", "garbled once or twice"),
        ("AnimaÂ»Ãµie", "garbled through MacRoman before"),
        ("Vorâ€\u{fffd} und Nachteile", "a closing quote with no opening one"),
        ("itã¢â‚¬å¡s", "a scrap of a garbling that was put in lower case"),
        ("senpaÅ¯a klavo", "another letter in Windows-1257"),
    ] {
        let held: Vec<_> = find(text).into_iter().filter(|part| part.repair.is_none()).collect();
        assert_eq!(held.len(), 1, "{why}: {:?}", find(text));
    }
}

#[test]
fn what_has_two_readings_is_reported_and_stays_reported() {
    for text in ["1990â€\"1995", "cï¿½mara", "Ã\u{fffd}frica", "nice ðŸ‘ shot", "Ð¼Ð¸Ñ€ Ñ? Ð´Ð¾Ð¼", "thÃ nh"]
    {
        assert!(find(text).iter().any(|part| part.repair.is_none()), "{text}");
        assert!(!find(&fixed(text)).is_empty(), "{text}");
    }
}

proptest! {
    #![proptest_config(sitemend_base::seeded(300))]

    #[test]
    fn correct_words_in_any_company_are_left_alone(
        words in prop::collection::vec((select(SENTENCES), any::<prop::sample::Index>(), any::<bool>(),
            select(&[" ", "… ", "\u{a0}", "” “", "» «", "\u{a0}» ", "—", " – ", "’ ", "® ", "™ ", "…” "][..])), 1..8),
    ) {
        let mut text = String::new();
        for (sentence, index, capitals, gap) in words {
            let word = *index.get(&sentence.split(' ').collect::<Vec<_>>());
            text += &if capitals { word.to_uppercase() } else { word.into() };
            text += gap;
        }
        prop_assert_eq!(find(&text), [], "{}", text);
    }

    #[test]
    fn a_garbled_sentence_between_correct_ones_comes_back(
        [head, middle, tail] in [select(SENTENCES), select(SENTENCES), select(SENTENCES)],
        times in 1..4,
    ) {
        let garbled = (0..times).fold(middle.to_string(), |text, _| CODECS[0].garble(&text));
        prop_assert_eq!(fixed(&format!("{head} {garbled} {tail}")), format!("{head} {middle} {tail}"));
    }

    #[test]
    fn any_text_gives_ordered_ranges(text in "[a-c ?\u{fffd}ÃÂâðÐÑ€™œŸ©\u{a0}\u{9d}¢ƒ‚¬√├РЎ]{0,24}") {
        let found = find(&text);
        prop_assert!(found.iter().all(|part| text.get(part.range.clone()).is_some_and(|shown| !shown.is_empty())));
        prop_assert!(found.windows(2).all(|pair| pair[0].range.end <= pair[1].range.start));
    }
}
