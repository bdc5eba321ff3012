//! Recognises analytics and advertising, for which a rendered page would count as a visit.

use sitemend_base::address::is_within_domain;
use url::Url;

/// The domains of these services. Each stands for its subdomains too.
const HOSTS: &str = "
    2mdn.net 2o7.net adform.net adnxs.com adobedtm.com adroll.com ads-twitter.com ads.linkedin.com ads.pinterest.com
    adsafeprotected.com adservice.google.com adsrvr.org adthrive.com adtrafficquality.google amazon-adsystem.com
    amplitude.com analytics.ahrefs.com analytics.google.com analytics.tiktok.com analytics.twitter.com
    analytics.yahoo.com bat.bing.com browser-intake-datadoghq.com browser-intake-datadoghq.eu bugsnag.com
    buysellads.com buysellads.net carbonads.com carbonads.net casalemedia.com chartbeat.com chartbeat.net clarity.ms
    cloud.umami.is cloudflareinsights.com connect.facebook.net contentsquare.net crazyegg.com criteo.com criteo.net
    ct.pinterest.com datadoghq-browser-agent.com demdex.net doubleclick.net doubleverify.com ethicalads.io ezoic.net
    ezojs.com fullstory.com gc.zgo.at getclicky.com goatcounter.com google-analytics.com googleadservices.com
    googleoptimize.com googlesyndication.com googletagmanager.com googletagservices.com heap-api.com
    heapanalytics.com histats.com hm.baidu.com hotjar.com hotjar.io hs-analytics.net hs-scripts.com hsadspixel.net
    i.posthog.com indexww.com ingest.de.sentry.io ingest.sentry.io ingest.us.sentry.io inspectlet.com
    js-agent.newrelic.com kissmetrics.io logrocket.io lr-ingest.io luckyorange.com matomo.cloud mc.yandex.com
    mc.yandex.ru media.net mediavine.com mgid.com mixpanel.com moatads.com mouseflow.com munchkin.marketo.net
    mxpnl.com nr-data.net omtrdc.net openx.net outbrain.com parsely.com pi.pardot.com pirsch.io piwik.pro
    pixel.wp.com plausible.io pubmatic.com quantcount.com quantserve.com raptive.com revcontent.com
    rubiconproject.com rudderlabs.com sc-static.net scorecardresearch.com segment.com segment.io
    simpleanalyticscdn.com smartadserver.com smartlook.com snap.licdn.com statcounter.com stats.wp.com taboola.com
    tiqcdn.com tr.snapchat.com track.hubspot.com usefathom.com va.vercel-scripts.com vercel-insights.com";

/// The paths of the same services, where a site runs them on a host of its own.
const PATHS: &str = "
    /.ghost/analytics/ /_vercel/insights/ /_vercel/speed-insights/ /cdn-cgi/rum /cdn-cgi/zaraz/ /g/collect /gtag/js
    /gtm.js /j/collect /matomo.js /matomo.php /piwik.js /piwik.php /wp-statistics/v2/";

/// Whether `url`, asked for by `page`, is analytics or an ad. Such a company's own site may load its own files.
pub fn is_tracker(url: &Url, page: &Url) -> bool {
    let [host, page_host] = [url, page].map(|url| url.host_str().unwrap_or_default().trim_end_matches('.'));
    let path = url.path();
    let is_theirs = |domain| is_within_domain(host, domain) && !is_within_domain(page_host, domain);
    host != page_host && HOSTS.split_ascii_whitespace().any(is_theirs)
        || PATHS
            .split_ascii_whitespace()
            .any(|known| path.ends_with(known) || known.ends_with('/') && path.contains(known))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trackers_are_known_by_whole_labels_and_by_path() {
        let tracks = |url: &str, page: &str| is_tracker(&url.parse().unwrap(), &page.parse().unwrap());
        for url in ["https://www.Google-Analytics.com./a.js", "http://clarity.ms:81/", "https://a.test/m/matomo.php?x"]
        {
            assert!(tracks(url, "https://a.test/"), "{url}");
        }
        for url in ["https://multimedia.net/a.js", "https://hotjar.com.a.test/", "https://a.test/g/collections"] {
            assert!(!tracks(url, "https://a.test/"), "{url}");
        }
        assert!(!tracks("https://static.hotjar.com/app.js", "https://www.hotjar.com/"));
    }
}
