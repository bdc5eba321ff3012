baseURL: https://example.org/
uglyURLs:
  news: true
markup:
  goldmark:
    parser:
      autoHeadingIDType: blackfriday
