<?php
/**
 * The markup that the page's tabs share.
 *
 * @package sitemend
 */

/**
 * Each method returns HTML. A parameter is text unless its name says that it is HTML.
 */
final class Sitemend_Admin_Html {
	/**
	 * Escapes text for showing. `esc_html` would not do: it shows a stored `&amp;` as `&`.
	 *
	 * @param string $text Any text. A character that could reorder the words beside it is replaced.
	 */
	public static function text( string $text ): string {
		return preg_replace( '/[\x{202A}-\x{202E}\x{2066}-\x{2069}]/u', "\u{FFFD}", self::attribute( $text ) );
	}

	/**
	 * Escapes a value so that a form sends it back unchanged.
	 *
	 * @param string $value Any text.
	 */
	public static function attribute( string $value ): string {
		return htmlspecialchars( $value, ENT_QUOTES | ENT_SUBSTITUTE, 'UTF-8' );
	}

	/**
	 * Makes a paragraph, in which what stands between backticks is code. It makes nothing of an empty text.
	 *
	 * @param string $text    The text.
	 * @param string $classes The paragraph's classes.
	 */
	public static function paragraph( string $text, string $classes = '' ): string {
		$html = nl2br( preg_replace( '/`([^`\n]+)`/', '<code>$1</code>', self::text( $text ) ) );
		return '' === $text ? '' : "<p class=\"$classes\">$html</p>";
	}

	/**
	 * Makes a link, or only its text if the address is not on the web.
	 *
	 * @param string $url     The address.
	 * @param string $text    The text.
	 * @param string $classes The link's classes.
	 */
	public static function link( string $url, string $text, string $classes = '' ): string {
		if ( ! preg_match( '~^https?://~i', $url ) ) {
			return self::text( $text );
		}
		return sprintf( '<a class="%s" href="%s">%s</a>', $classes, self::attribute( $url ), self::text( $text ) );
	}

	/**
	 * Makes a form with one button.
	 *
	 * @param string $task        What the form asks for. Its nonce holds for no other task.
	 * @param array  $values      Its hidden fields. A value may be a list.
	 * @param string $label       The button's label.
	 * @param string $classes     The button's classes.
	 * @param string $fields_html What stands before the button.
	 */
	public static function form( string $task, array $values, string $label, string $classes = 'button', string $fields_html = '' ): string {
		$values += array(
			'sitemend_task' => $task,
			'_wpnonce'      => wp_create_nonce( "sitemend_$task" ),
		);
		return sprintf(
			'<form method="post" action="%s" class="sitemend-%s">%s%s<button class="%s">%s</button></form>',
			self::attribute( Sitemend_Admin_View::current_url() ),
			$task,
			self::hidden_fields( $values ),
			$fields_html,
			$classes,
			self::text( $label )
		);
	}

	/**
	 * Makes a hidden field for each value.
	 *
	 * @param array $values The values by name. A value may be a list.
	 */
	public static function hidden_fields( array $values ): string {
		$html = '';
		foreach ( $values as $name => $value ) {
			foreach ( (array) $value as $item ) {
				$html .= sprintf( '<input type="hidden" name="%s" value="%s">', is_array( $value ) ? "{$name}[]" : $name, self::attribute( (string) $item ) );
			}
		}
		return $html;
	}

	/**
	 * Makes a link that unfolds something.
	 *
	 * @param string $label     The link's text.
	 * @param string $body_html What it unfolds.
	 */
	public static function disclosure( string $label, string $body_html ): string {
		return '<details><summary>' . self::text( $label ) . "</summary>$body_html</details>";
	}

	/**
	 * Makes a table.
	 *
	 * @param string     $name      What it lists, for the style sheet.
	 * @param string[]   $headings  The columns' headings.
	 * @param string[][] $rows_html Each row's cells.
	 * @param string     $if_empty  What to say if there is no row.
	 */
	public static function table( string $name, array $headings, array $rows_html, string $if_empty ): string {
		$head = implode( '', array_map( static fn( $heading ) => '<th scope="col">' . self::text( $heading ) . '</th>', $headings ) );
		$body = implode( '', array_map( static fn( $cells ) => '<tr><td>' . implode( '</td><td>', $cells ) . '</td></tr>', $rows_html ) );
		$body = $body ?: sprintf( '<tr class="no-items"><td colspan="%d">%s</td></tr>', count( $headings ), self::text( $if_empty ) );
		return "<table class=\"widefat striped sitemend-table sitemend-$name\"><thead><tr>$head</tr></thead><tbody>$body</tbody></table>";
	}

	/**
	 * Makes the count of a list, and the links to its other pages.
	 *
	 * @param array $listing What `Sitemend_Watched_Site::read_page` gave.
	 */
	public static function paging( array $listing ): string {
		list( 'total' => $total, 'page_number' => $current, 'page_count' => $last ) = $listing;
		/* translators: %s: a number. */
		$html = '<span class="displaying-num">' . self::text( sprintf( _n( '%s item', '%s items', $total, 'sitemend' ), number_format_i18n( $total ) ) ) . '</span>';
		$step = static function ( int $to, string $sign, string $classes, string $label ) use ( $current, $last ): string {
			if ( $to < 1 || $to > $last || $to === $current ) {
				return "<span class=\"tablenav-pages-navspan button disabled\" aria-hidden=\"true\">$sign</span> ";
			}
			$url = self::attribute( Sitemend_Admin_View::current_url( array( 'paged' => $to ) ) );
			return sprintf( '<a class="%s button" href="%s" aria-label="%s">%s</a> ', $classes, $url, self::attribute( $label ), $sign );
		};
		if ( $last > 1 ) {
			$html .= '<span class="pagination-links">'
				. $step( 1, '&laquo;', 'first-page', __( 'First page', 'sitemend' ) )
				. $step( $current - 1, '&lsaquo;', 'prev-page', __( 'Previous page', 'sitemend' ) )
				/* translators: 1: this page's number, 2: the number of pages. */
				. '<span class="paging-input">' . self::text( sprintf( __( '%1$s of %2$s', 'sitemend' ), number_format_i18n( $current ), number_format_i18n( $last ) ) ) . '</span> '
				. $step( $current + 1, '&rsaquo;', 'next-page', __( 'Next page', 'sitemend' ) )
				. $step( $last, '&raquo;', 'last-page', __( 'Last page', 'sitemend' ) )
				. '</span>';
		}
		return 0 === $total ? '' : "<div class=\"tablenav bottom\"><div class=\"tablenav-pages\">$html</div></div>";
	}

	/**
	 * Draws a diff as the daemon has laid it out. Every changed line is drawn, and text that is left out is counted.
	 *
	 * @param array[] $lines The diff's lines.
	 */
	public static function diff( array $lines ): string {
		$tags = array(
			'removed' => 'del',
			'added'   => 'ins',
		);
		$html = '';
		foreach ( $lines as $line ) {
			if ( 'hunk' === $line['kind'] ) {
				$html .= '' === $html ? '' : '<hr>';
				continue;
			}
			$tag   = $tags[ $line['kind'] ] ?? 'span';
			$html .= "<$tag>" . implode( '', array_map( array( self::class, 'diff_part' ), $line['parts'] ) ) . "</$tag>";
		}
		return "<div class=\"sitemend-diff\">$html</div>";
	}

	/**
	 * Draws a stretch of one line of a diff.
	 *
	 * @param array $part It has one of `same`, `changed` and `skipped`.
	 */
	private static function diff_part( array $part ): string {
		if ( isset( $part['skipped'] ) ) {
			/* translators: %s: a number. */
			return '<i>' . self::text( sprintf( __( '[%s unchanged characters]', 'sitemend' ), number_format_i18n( $part['skipped'] ) ) ) . '</i>';
		}
		return isset( $part['changed'] ) ? '<mark>' . self::text( $part['changed'] ) . '</mark>' : self::text( $part['same'] );
	}

	/**
	 * Returns the text of one of the daemon's messages without its advice for the command line. It is not HTML.
	 *
	 * @param string $message The message.
	 */
	public static function without_commands( string $message ): string {
		$kept = array();
		foreach ( preg_split( '/(?<=[.?])\s+(?=[A-Z`])|\n/', $message ) as $sentence ) {
			$sentence = trim( $sentence );
			if ( '' !== $sentence && ! preg_match( '/sitemend (bugs|heal|undo|sweep|replace|changes|rules)\b|(^|[\s`])--[a-z]/', $sentence ) ) {
				$kept[] = self::sentence( $sentence );
			}
		}
		return implode( ' ', $kept );
	}

	/**
	 * Returns a clause as the text of a sentence. An address at its start is left as it is.
	 *
	 * @param string $clause The clause.
	 */
	public static function sentence( string $clause ): string {
		$clause = preg_match( '/^(?!sitemend )[a-z]+[ ,]/', $clause ) ? ucfirst( $clause ) : $clause;
		return '' === $clause || preg_match( '/[.?!]$/', $clause ) ? $clause : "$clause.";
	}
}
