<?php
/**
 * Puts findings into words.
 *
 * @package sitemend
 */

/**
 * The sentences of a refusal and of a notice. All are plain text.
 */
final class Sitemend_Finding_Text {
	/** A message names this many errors, and counts the rest. */
	private const MAX_NAMED = 10;

	/**
	 * Words a refusal. The editors drop or cut a message that seems to hold a tag, so it has no angle brackets.
	 *
	 * @param array $errors The findings that refuse the save.
	 */
	public static function refusal( array $errors ): string {
		/* translators: %d: a number of errors. */
		$start = _n( 'sitemend found %d error that must be corrected first.', 'sitemend found %d errors that must be corrected first.', count( $errors ), 'sitemend' );
		$lines = array_map( array( self::class, 'line' ), array_slice( $errors, 0, self::MAX_NAMED ) );
		if ( count( $errors ) > self::MAX_NAMED ) {
			/* translators: %d: a number of errors. */
			$lines[] = sprintf( __( 'And %d more.', 'sitemend' ), count( $errors ) - self::MAX_NAMED );
		}
		return str_replace( array( '<', '>' ), array( '‹', '›' ), sprintf( $start, count( $errors ) ) . ' ' . implode( ' ', $lines ) );
	}

	/**
	 * Words one finding: where it is, what is wrong, and its correction.
	 *
	 * @param array $finding The finding.
	 */
	public static function line( array $finding ): string {
		$found = '“' . $finding['found'] . '”';
		if ( '' !== $finding['context'] && $finding['context'] !== $finding['found'] ) {
			$found .= " ({$finding['context']})";
		}
		/* translators: 1: a part of a post such as Title, 2: a link or a piece of text, 3: what is wrong with it. */
		$line = sprintf( __( '%1$s: %2$s: %3$s.', 'sitemend' ), self::field_names()[ $finding['field'] ] ?? $finding['field'], $found, rtrim( $finding['message'], '.' ) );
		if ( null !== $finding['fix'] ) {
			/* translators: %s: what should stand there, or what to do. */
			$line .= ' ' . sprintf( __( 'Correction: “%s”.', 'sitemend' ), $finding['fix'] );
		}
		return null === $finding['hint'] ? $line : $line . ' ' . ucfirst( $finding['hint'] );
	}

	/**
	 * Returns what an author calls each field.
	 *
	 * @return array<string, string>
	 */
	public static function field_names(): array {
		return array(
			'title'     => __( 'Title', 'sitemend' ),
			'content'   => __( 'Content', 'sitemend' ),
			'excerpt'   => __( 'Excerpt', 'sitemend' ),
			'footnotes' => __( 'Footnotes', 'sitemend' ),
		);
	}
}
