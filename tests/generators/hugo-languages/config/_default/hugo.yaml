baseURL: https://example.org/
uglyURLs:
  news: true
markup:
  goldmark:
    renderer:
      unsafe: true
    parser:
      autoHeadingIDType: blackfriday
