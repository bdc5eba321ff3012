import { shared } from './shared.mjs';

const base = '/manual/';

export default {
  ...shared,
  base,
  ignoreDeadLinks: true,
  srcDir: 'src',
  srcExclude: ['**/parts/*.md'],
  rewrites: {
    'boats/:boat/notes/:page*': 'fleet/:boat/:page*',
    'old-name.md': 'new-name.md',
  },
};
