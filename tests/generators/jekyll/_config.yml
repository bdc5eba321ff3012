url: https://example.com
baseurl: /manual
timezone: UTC
permalink: /:categories/:year/:month/:title/
plugins: [jekyll-relative-links, jekyll-redirect-from]
exclude: [notes]
include: [_pages]
collections:
  boats: { output: true, permalink: "/fleet/:name/" }
  knots: { output: true }
  parts: { output: false }
defaults:
  - scope: { path: legal }
    values: { permalink: "/terms/:basename:output_ext" }
