en:
  weight: 1
fr:
  weight: 2
de:
  weight: 3
  contentDir: deutsch
