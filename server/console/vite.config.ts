import { defineConfig } from 'vite';

export default defineConfig({
  // The app can be mounted under any path.
  base: './',
  build: {
    outDir: '../../dist/console',
    emptyOutDir: true,
    // The content security policy allows no data: URL.
    assetsInlineLimit: 0,
    license: { fileName: 'licenses.md' },
    reportCompressedSize: false,
  },
});
